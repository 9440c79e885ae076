#include "guard/windows/shadow.hpp"

#include <algorithm>
#include <cstring>

#include "guard/staging/differences.hpp"
#include "guard/staging/transfer.hpp"

namespace mpimedic::guard {
namespace {

// Bounds the pinned memory and the list of changes that one step needs.
constexpr std::int64_t chunk_size = 4 << 20;

}  // namespace

Shadow::Shadow(std::uintptr_t window, std::int64_t size, const device::Allocation& gpu)
    : window_(window),
      size_(size),
      gpu_(gpu),
      exposed_(host_pool().take_pageable(size)),
      snapshot_(host_pool().take_pageable(size)) {
  read_window(0, size, snapshot_.data());
  std::memcpy(exposed_.data(), snapshot_.data(), size);
}

Interval Shadow::addresses() const {
  const auto begin = static_cast<std::int64_t>(window_);
  return {begin, begin + size_};
}

void Shadow::read_window(std::int64_t offset, std::int64_t bytes, std::byte* to) const {
  Transfer transfer(Direction::to_staging);
  transfer.add(window_ + offset, to, {0, 0, bytes});
  transfer.finish();
}

void Shadow::publish(Interval addresses) {
  const std::lock_guard lock(mutex_);
  const std::int64_t end = addresses.end - static_cast<std::int64_t>(window_);
  const HostBlock now = host_pool().take(std::min(addresses.end - addresses.begin, chunk_size), gpu_);
  for (std::int64_t chunk = addresses.begin - static_cast<std::int64_t>(window_); chunk < end;
       chunk += chunk_size) {
    const std::int64_t bytes = std::min(chunk_size, end - chunk);
    read_window(chunk, bytes, now.data());
    for_each_difference(now.data(), snapshot_.data() + chunk, bytes,
                        [&](std::int64_t at, std::int64_t length) {
                          std::memcpy(snapshot_.data() + chunk + at, now.data() + at, length);
                          std::memcpy(exposed_.data() + chunk + at, now.data() + at, length);
                        });
  }
}

// Peers may be writing already for the next epoch. Each byte is read from the shadow once, and that value
// goes to both the window and the snapshot, so a write seen in part is completed next time.
void Shadow::refresh() {
  const std::lock_guard lock(mutex_);
  for (std::int64_t chunk = 0; chunk < size_; chunk += chunk_size) {
    const std::int64_t bytes = std::min(chunk_size, size_ - chunk);
    std::byte* agreed = snapshot_.data() + chunk;
    Layout changes;
    for_each_difference(exposed_.data() + chunk, agreed, bytes, [&](std::int64_t at, std::int64_t length) {
      changes.append(Layout::contiguous(length), at);
    });
    if (changes.size() == 0) continue;
    changes.fold();

    const HostBlock packed = host_pool().take(changes.size(), gpu_);
    Transfer transfer(Direction::to_program);
    for (const Run& run : changes.runs()) {
      for_each_block(run, [&](std::int64_t at, std::int64_t packed_at) {
        std::memcpy(packed.data() + packed_at, exposed_.data() + chunk + at, run.width);
      });
      transfer.add(window_ + chunk, packed.data(), run);
    }
    transfer.finish();
    for (const Run& run : changes.runs()) {
      for_each_block(run, [&](std::int64_t at, std::int64_t packed_at) {
        std::memcpy(agreed + at, packed.data() + packed_at, run.width);
      });
    }
  }
}

}  // namespace mpimedic::guard
