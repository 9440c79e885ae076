#include "arena.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "error.hpp"
#include "vendor.hpp"

namespace sim {
namespace {

std::byte* map(size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start);
}

// It leaves at least `margin` bytes unmapped on each side.
std::byte* map_aligned(size_t bytes, size_t alignment, size_t margin, int protection) {
  const size_t spare = alignment + 2 * margin;
  std::byte* start = map(bytes + spare, protection);
  if (start == nullptr) return nullptr;
  const size_t lead = round_up(address_of(start) + margin, alignment) - address_of(start);
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + bytes, spare - lead);
  return start + lead;
}

// Too large to fill the gap beside a chunk.
size_t twin_bytes(size_t bytes) { return std::max(bytes, 4 * kHostPageBytes); }

std::byte* next_high_address(size_t bytes, size_t alignment) {
  static Address next = 0xff00'0000'0000'0000;
  const Address start = round_up(next, alignment);
  next = start + bytes + kHostPageBytes;
  return pointer_to(start);
}

}  // namespace

Arena::Block Arena::take(size_t bytes, size_t alignment) {
  const size_t page = layout_.page_bytes;
  if (bytes > page / 2 || alignment > layout_.alignment)
    return map_chunk(round_up(bytes, page), std::max(alignment, page));

  bytes = round_up(bytes, layout_.alignment);
  if (gaps_by_size_.lower_bound({bytes, 0}) == gaps_by_size_.end()) {
    const Address fresh = map_chunk(page, page).address;
    chunks_.at(fresh).is_divided = true;
    add_gap(fresh, page);
  }
  const Address address = gaps_by_size_.lower_bound({bytes, 0})->second;
  const size_t gap = remove_gap(address);
  if (gap > bytes) add_gap(address + bytes, gap - bytes);
  const size_t offset = address % page;
  return {address, chunks_.at(address - offset).contents + offset};
}

void Arena::give_back(Address address, size_t bytes) {
  const size_t page = layout_.page_bytes;
  if (!chunks_.at(address - address % page).is_divided) return unmap_chunk(address);

  Address end = address + round_up(bytes, layout_.alignment);
  if (end % page != 0 && gaps_.contains(end)) end += remove_gap(end);
  if (auto before = gaps_.lower_bound(address); address % page != 0 && before != gaps_.begin()) {
    --before;
    if (before->first + before->second == address) address -= remove_gap(before->first);
  }
  if (end - address == page) return unmap_chunk(address);
  add_gap(address, end - address);
}

bool Arena::covers(Address address) const {
  auto chunk = chunks_.upper_bound(address);
  if (chunk == chunks_.begin()) return false;
  --chunk;
  return address - chunk->first < chunk->second.bytes;
}

void Arena::set_cpu_access(Address address, bool allowed) {
  auto& [start, chunk] = *std::prev(chunks_.upper_bound(address));
  if (!std::exchange(chunk.is_mirrored, true)) {
    const int pages = memfd_create(vendor().label, MFD_CLOEXEC);
    if (write(pages, chunk.contents, chunk.bytes) != static_cast<ssize_t>(chunk.bytes)) std::abort();
    for (void* place : std::initializer_list<void*>{pointer_to(start), chunk.contents}) {
      if (mmap(place, chunk.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, pages, 0) != place)
        std::abort();
    }
    close(pages);
  }
  mprotect(pointer_to(start), chunk.bytes, allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
}

Arena::Block Arena::map_chunk(size_t bytes, size_t alignment) {
  constexpr int read_write = PROT_READ | PROT_WRITE;
  const bool has_twin = visibility_ != Visibility::contents;
  std::byte* twin = has_twin ? map(twin_bytes(bytes), read_write) : nullptr;
  require(!has_twin || twin != nullptr, kOutOfMemory, "the host has no memory left");
  const size_t margin = layout_.page_bytes == kHostPageBytes ? kHostPageBytes : 0;
  std::byte* visible = visibility_ == Visibility::outside_address_space
                           ? next_high_address(bytes, alignment)
                           : map_aligned(bytes, alignment, margin, has_twin ? PROT_NONE : read_write);
  if (visible == nullptr) {
    if (has_twin) munmap(twin, twin_bytes(bytes));
    throw Error{kOutOfMemory, "the host has no address space left"};
  }
  std::byte* contents = has_twin ? twin : visible;
  chunks_[address_of(visible)] = {bytes, contents};
  return {address_of(visible), contents};
}

void Arena::unmap_chunk(Address address) {
  const Chunk chunk = chunks_.extract(address).mapped();
  if (visibility_ != Visibility::outside_address_space) munmap(pointer_to(address), chunk.bytes);
  if (visibility_ != Visibility::contents) munmap(chunk.contents, twin_bytes(chunk.bytes));
}

void Arena::add_gap(Address address, size_t bytes) {
  gaps_[address] = bytes;
  gaps_by_size_.emplace(bytes, address);
}

size_t Arena::remove_gap(Address address) {
  const size_t bytes = gaps_.extract(address).mapped();
  gaps_by_size_.erase({bytes, address});
  return bytes;
}

}  // namespace sim
