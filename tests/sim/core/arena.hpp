// Address space for one kind of GPU memory on one device. It is mapped on demand, in whole pages.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "address.hpp"

namespace sim {

struct Layout {
  // Aligned, and never shared with host memory. Where it is the host's page, the pages on both sides of each
  // mapping are left free, so that the program's next mmap may get them.
  size_t page_bytes;
  size_t alignment;  // of the blocks that share a page
};

// What the CPU finds at an arena's addresses. Unless that is the contents, they lie in a twin mapping.
enum class Visibility { contents, no_access, outside_address_space };

class Arena {
 public:
  struct Block {
    Address address;
    std::byte* contents;  // where the CPU finds the bytes
  };

  Arena(Layout layout, Visibility visibility) : layout_(layout), visibility_(visibility) {}

  Block take(size_t bytes, size_t alignment = 0);
  void give_back(Address address, size_t bytes);

  // True also for addresses that are free.
  bool covers(Address address) const;

  // For the whole chunk that holds the address.
  void set_cpu_access(Address address, bool allowed);

 private:
  struct Chunk {
    size_t bytes;
    std::byte* contents;
    bool is_divided = false;   // among small blocks
    bool is_mirrored = false;  // its addresses map the same pages as its contents
  };

  Block map_chunk(size_t bytes, size_t alignment);
  void unmap_chunk(Address address);
  void add_gap(Address address, size_t bytes);
  size_t remove_gap(Address address);

  Layout layout_;
  Visibility visibility_;
  std::map<Address, Chunk> chunks_;
  // The free parts of the one-page chunks, which small blocks share.
  std::map<Address, size_t> gaps_;
  std::set<std::pair<size_t, Address>> gaps_by_size_;
};

}  // namespace sim
