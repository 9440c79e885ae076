// Another process's memory, and its map.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace mpimedic::diagnose {

using Bytes = std::vector<std::uint8_t>;

// Each page is read once.
class Memory {
 public:
  virtual ~Memory() = default;

  // Fewer bytes where the memory ends.
  Bytes read(std::uint64_t address, std::size_t size);

  // 0 where it cannot be read.
  template <class Number = std::uint64_t>
  Number number_at(std::uint64_t address) {
    Number number = 0;
    if (const Bytes bytes = read(address, sizeof number); bytes.size() == sizeof number)
      std::memcpy(&number, bytes.data(), sizeof number);
    return number;
  }

 private:
  // record::page_bytes of them, or fewer if there is no such page.
  virtual Bytes read_page(std::uint64_t start) = 0;

  std::map<std::uint64_t, Bytes> pages_;
};

// Through a descriptor of /proc/PID/mem, which it closes. Linux checks the right to it only as it is opened,
// so a child may use it too.
class MemoryFile final : public Memory {
 public:
  explicit MemoryFile(int descriptor) : descriptor_(descriptor) {}
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() override;

  bool is_closed() const { return descriptor_ < 0; }

 private:
  Bytes read_page(std::uint64_t start) override;

  int descriptor_;
};

struct Mapping {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::string permissions;  // "rw-p"
  std::uint64_t offset = 0;
  std::string path;

  bool holds(std::uint64_t address) const { return address >= begin && address < end; }
};

std::vector<Mapping> read_mappings(int process);
// Null if there is none.
const Mapping* mapping_at(std::span<const Mapping> mappings, std::uint64_t address);

}  // namespace mpimedic::diagnose
