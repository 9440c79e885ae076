#include "diagnose/stack/memory.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "record/incident.hpp"

namespace mpimedic::diagnose {

Bytes Memory::read(std::uint64_t address, std::size_t size) {
  Bytes bytes;
  while (bytes.size() < size) {
    const std::uint64_t offset = (address + bytes.size()) % record::page_bytes;
    const std::uint64_t start = address + bytes.size() - offset;
    const auto [page, is_new] = pages_.try_emplace(start);
    if (is_new) page->second = read_page(start);
    if (page->second.size() != record::page_bytes) break;
    const std::uint8_t* first = page->second.data() + offset;
    bytes.insert(bytes.end(), first, first + std::min(size - bytes.size(), record::page_bytes - offset));
  }
  return bytes;
}

MemoryFile::~MemoryFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

Bytes MemoryFile::read_page(std::uint64_t start) {
  Bytes page(record::page_bytes);
  page.resize(std::max<ssize_t>(0, pread(descriptor_, page.data(), page.size(), static_cast<off_t>(start))));
  return page;
}

std::vector<Mapping> read_mappings(int process) {
  std::vector<Mapping> mappings;
  std::ifstream file(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(file, line);) {
    Mapping& mapping = mappings.emplace_back();
    std::istringstream fields(line);
    char dash = 0;
    std::string device;
    std::string inode;
    fields >> std::hex >> mapping.begin >> dash >> mapping.end >> mapping.permissions >> mapping.offset >>
        device >> inode >> std::ws;
    std::getline(fields, mapping.path);
  }
  return mappings;
}

const Mapping* mapping_at(std::span<const Mapping> mappings, std::uint64_t address) {
  const auto found = std::ranges::find_if(mappings, [&](const Mapping& one) { return one.holds(address); });
  return found != mappings.end() ? &*found : nullptr;
}

}  // namespace mpimedic::diagnose
