// Address space for one kind of GPU memory on one device. It is mapped on demand, in whole aligned 2 MiB
// pages, so that GPU memory never shares such a page with host memory.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "cuda_types.hpp"

namespace sim {

constexpr size_t kGpuPageBytes = size_t{2} << 20;
constexpr size_t kAllocationAlignment = 512;

constexpr size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

class Arena {
 public:
  struct Block {
    CUdeviceptr address;
    std::byte* contents;  // where the CPU finds the bytes
  };

  // A hidden arena's addresses are PROT_NONE, and its contents lie in a twin mapping elsewhere.
  explicit Arena(bool hidden) : hidden_(hidden) {}

  Block take(size_t bytes);
  void give_back(CUdeviceptr address, size_t bytes);

  // True also for addresses that are free.
  bool covers(CUdeviceptr address) const;

  // For the whole chunk that holds the address.
  void set_cpu_access(CUdeviceptr address, bool allowed);

 private:
  struct Chunk {
    size_t bytes;
    std::byte* contents;
    bool is_mirrored = false;  // its addresses map the same pages as its contents
  };

  Block map_chunk(size_t bytes);
  void unmap_chunk(CUdeviceptr address);
  void add_gap(CUdeviceptr address, size_t bytes);
  size_t remove_gap(CUdeviceptr address);

  bool hidden_;
  std::map<CUdeviceptr, Chunk> chunks_;
  // The free parts of the one-page chunks, which small blocks share.
  std::map<CUdeviceptr, size_t> gaps_;
  std::set<std::pair<size_t, CUdeviceptr>> gaps_by_size_;
};

}  // namespace sim
