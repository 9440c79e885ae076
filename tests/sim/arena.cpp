#include "arena.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "error.hpp"

namespace sim {
namespace {

bool shares_a_page(size_t bytes) { return bytes <= kGpuPageBytes / 2; }

std::byte* map(size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start);
}

std::byte* map_aligned(size_t bytes, int protection) {
  std::byte* start = map(bytes + kGpuPageBytes, protection);
  if (start == nullptr) return nullptr;
  const size_t lead = round_up(address_of(start), kGpuPageBytes) - address_of(start);
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + bytes, kGpuPageBytes - lead);
  return start + lead;
}

}  // namespace

Arena::Block Arena::take(size_t bytes) {
  if (!shares_a_page(bytes)) return map_chunk(round_up(bytes, kGpuPageBytes));

  bytes = round_up(bytes, kAllocationAlignment);
  if (gaps_by_size_.lower_bound({bytes, 0}) == gaps_by_size_.end()) {
    add_gap(map_chunk(kGpuPageBytes).address, kGpuPageBytes);
  }
  const CUdeviceptr address = gaps_by_size_.lower_bound({bytes, 0})->second;
  const size_t gap = remove_gap(address);
  if (gap > bytes) add_gap(address + bytes, gap - bytes);
  const size_t offset = address % kGpuPageBytes;
  return {address, chunks_.at(address - offset).contents + offset};
}

void Arena::give_back(CUdeviceptr address, size_t bytes) {
  if (!shares_a_page(bytes)) return unmap_chunk(address);

  CUdeviceptr end = address + round_up(bytes, kAllocationAlignment);
  if (end % kGpuPageBytes != 0 && gaps_.contains(end)) end += remove_gap(end);
  if (auto before = gaps_.lower_bound(address); address % kGpuPageBytes != 0 && before != gaps_.begin()) {
    --before;
    if (before->first + before->second == address) address -= remove_gap(before->first);
  }
  if (end - address == kGpuPageBytes) return unmap_chunk(address);
  add_gap(address, end - address);
}

bool Arena::covers(CUdeviceptr address) const {
  auto chunk = chunks_.upper_bound(address);
  if (chunk == chunks_.begin()) return false;
  --chunk;
  return address - chunk->first < chunk->second.bytes;
}

void Arena::set_cpu_access(CUdeviceptr address, bool allowed) {
  auto& [start, chunk] = *std::prev(chunks_.upper_bound(address));
  if (!std::exchange(chunk.is_mirrored, true)) {
    const int pages = memfd_create("cuda-sim", MFD_CLOEXEC);
    if (write(pages, chunk.contents, chunk.bytes) != static_cast<ssize_t>(chunk.bytes)) std::abort();
    for (void* place : std::initializer_list<void*>{pointer_to(start), chunk.contents}) {
      if (mmap(place, chunk.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, pages, 0) != place)
        std::abort();
    }
    close(pages);
  }
  mprotect(pointer_to(start), chunk.bytes, allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
}

Arena::Block Arena::map_chunk(size_t bytes) {
  constexpr int read_write = PROT_READ | PROT_WRITE;
  std::byte* visible = map_aligned(bytes, hidden_ ? PROT_NONE : read_write);
  require(visible != nullptr, CUDA_ERROR_OUT_OF_MEMORY, "the host has no address space left");
  std::byte* contents = hidden_ ? map(bytes, read_write) : visible;
  if (contents == nullptr) {
    munmap(visible, bytes);
    throw Error{CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left"};
  }
  chunks_[address_of(visible)] = {bytes, contents};
  return {address_of(visible), contents};
}

void Arena::unmap_chunk(CUdeviceptr address) {
  const Chunk chunk = chunks_.extract(address).mapped();
  munmap(pointer_to(address), chunk.bytes);
  if (hidden_) munmap(chunk.contents, chunk.bytes);
}

void Arena::add_gap(CUdeviceptr address, size_t bytes) {
  gaps_[address] = bytes;
  gaps_by_size_.emplace(bytes, address);
}

size_t Arena::remove_gap(CUdeviceptr address) {
  const size_t bytes = gaps_.extract(address).mapped();
  gaps_by_size_.erase({bytes, address});
  return bytes;
}

}  // namespace sim
