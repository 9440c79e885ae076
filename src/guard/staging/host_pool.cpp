#include "guard/staging/host_pool.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "device/deferred.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/settings.hpp"

namespace mpimedic::guard {
namespace {

// The kernel allows a process 65,530 mappings, and a block takes two. Past these many, new blocks come from
// the heap.
constexpr int max_mapped_blocks = 16384;

std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }

std::size_t in_whole_pages(std::size_t bytes) {
  return (bytes + page_size() - 1) / page_size() * page_size();
}

std::size_t capacity_for(std::size_t bytes) { return size_class_of(bytes, page_size()); }

std::size_t list_for(std::size_t capacity, bool shared) {
  const std::size_t power = std::bit_width(capacity | 4) - 1;
  const std::size_t size_class = power * 4 + (capacity >> (power - 2)) % 4;
  return 2 * size_class + (shared ? 1 : 0);
}

HostBlock or_fail(HostBlock block, std::size_t bytes) {
  if (block.data() == nullptr) {
    throw Failure(
        Reason::no_memory,
        "cannot allocate %zu bytes of host memory to stage a GPU buffer; send smaller messages, or allow "
        "the job more memory",
        bytes);
  }
  return block;
}

}  // namespace

std::size_t size_class_of(std::size_t bytes, std::size_t smallest_step) {
  bytes = std::clamp<std::size_t>(bytes, 1, std::size_t{1} << 60);
  const std::size_t step = std::max(smallest_step, std::bit_floor(bytes) / 4);
  return (bytes + step - 1) / step * step;
}

SharedFile::SharedFile() : file_(memfd_create("mpimedic-direct", MFD_CLOEXEC)) {
  if (const int file = descriptor(); file >= 0) fchmod(file, S_IRUSR | S_IWUSR);
}

std::optional<std::int64_t> SharedFile::add(std::size_t bytes) {
  const auto length = static_cast<std::int64_t>(in_whole_pages(bytes));
  const std::int64_t offset = size_.fetch_add(length);
  // Past this limit the kernel would kill the process.
  rlimit file_size{};
  if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && static_cast<rlim_t>(offset + length) > file_size.rlim_cur)
    return std::nullopt;
  // The pages are taken now, so that a lack of memory is not a SIGBUS later.
  return fallocate(descriptor(), 0, offset, length) == 0 ? std::optional(offset) : std::nullopt;
}

void remove_from_shared(int descriptor, std::int64_t offset, std::size_t bytes) {
  fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
            static_cast<off_t>(in_whole_pages(bytes)));
}

void* map_shared(int descriptor, std::int64_t offset, std::size_t bytes, void* over) {
  const int flags = over != nullptr ? MAP_SHARED | MAP_FIXED : MAP_SHARED;
  void* memory = mmap(over, bytes, PROT_READ | PROT_WRITE, flags, descriptor, offset);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_DONTFORK);
  return memory;
}

// If it was another device's reset, pinning fails and the memory is pinned still.
void Pin::renew(void* memory, std::size_t bytes, const device::Allocation& near) {
  if (backend != near.backend) return;
  const std::uint32_t now = backend->resets_noticed();
  if (std::exchange(resets, now) != now) backend->pin(memory, bytes, near);
}

HostBlock::~HostBlock() {
  if (state_.data != nullptr) state_.pool->give_back(state_);
}

HostBlock HostPool::allocate(std::size_t capacity, int flags) {
  if (mapped_blocks_ >= max_mapped_blocks) {
    return HostBlock({this, static_cast<std::byte*>(std::aligned_alloc(64, capacity)), capacity});
  }
  void* mapping = mmap(nullptr, capacity + page_size(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (mapping == MAP_FAILED) return {};
  ++mapped_blocks_;
  HostBlock block({this, static_cast<std::byte*>(mapping), capacity, HostBlock::Origin::mapped});
  if (mprotect(block.data() + capacity, page_size(), PROT_NONE) != 0) return {};
  return block;
}

void HostPool::unmap(const HostBlock::State& block) {
  munmap(block.data, block.capacity + page_size());
  if (block.shared_offset != 0) remove_from_shared(file_->descriptor(), block.shared_offset, block.capacity);
  --mapped_blocks_;
}

// A tiny message would waste most of its page, and the last mappings are left for slabs.
bool HostPool::has_block_for(std::size_t bytes, bool shared) {
  constexpr std::size_t tiny = 1 << 10;
  if (mapped_blocks_ < (bytes <= tiny && !shared ? 256 : max_mapped_blocks / 4 * 3)) return true;
  const std::lock_guard lock(mutex_);
  return idle_[list_for(capacity_for(bytes), shared && can_share_)] != nullptr;
}

HostBlock HostPool::take_idle(std::size_t capacity, bool shared) {
  const std::lock_guard lock(mutex_);
  Idle*& first = idle_[list_for(capacity, shared)];
  if (first == nullptr) return {};
  idle_bytes_ -= capacity;
  return HostBlock(std::exchange(first, first->next)->block);
}

// After a failure the block may have lost its pages.
bool HostPool::share(HostBlock::State& block) {
  block.shared_offset = file_->add(block.capacity).value_or(0);
  return block.shared_offset != 0 &&
         map_shared(file_->descriptor(), block.shared_offset, block.capacity, block.data) != nullptr;
}

// One that cannot be unpinned must stay mapped, and stays counted.
void HostPool::unpin_later(void* memory, std::size_t bytes, device::Backend& backend,
                           std::function<void()> unmap_it) {
  device::defer([this, memory, bytes, &backend, unmap_it = std::move(unmap_it)] {
    const bool unpinned = backend.unpin(memory);
    if (unpinned) unmap_it();
    const std::lock_guard lock(mutex_);
    unpinning_bytes_ -= bytes;
    if (unpinned) pinned_bytes_ -= bytes;
  });
  unpinning_bytes_ += bytes;
}

// The largest go first.
void HostPool::drop_idle_down_to(std::size_t bytes) {
  for (std::size_t list = idle_.size(); list-- > 0;) {
    while (idle_[list] != nullptr && pinned_bytes_ - unpinning_bytes_ > bytes) {
      const Idle dropped = *idle_[list];
      unpin_later(dropped.block.data, dropped.block.capacity, *dropped.block.pin.backend,
                  [this, dropped] { unmap(dropped.block); });
      idle_[list] = dropped.next;
      idle_bytes_ -= dropped.block.capacity;
    }
  }
}

// Room that idle blocks make comes too late for this message.
bool HostPool::reserve_pinned(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  if (pinned_bytes_ + capacity <= pinned_limit_) {
    pinned_bytes_ += capacity;
    return true;
  }
  if (pinned_bytes_ - unpinning_bytes_ - idle_bytes_ + capacity <= pinned_limit_)
    drop_idle_down_to(pinned_limit_ - capacity);
  return false;
}

void HostPool::release_pinned(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  pinned_bytes_ -= capacity;
}

bool HostPool::pin_other(void* memory, std::size_t bytes, const device::Allocation& near) {
  if (!reserve_pinned(bytes)) return false;
  const bool pinned = near.backend->pin(memory, bytes, near);
  if (!pinned) release_pinned(bytes);
  return pinned;
}

void HostPool::unpin_and_unmap_other(void* memory, std::size_t bytes, device::Backend& backend) {
  const std::lock_guard lock(mutex_);
  unpin_later(memory, bytes, backend, [memory, bytes] { munmap(memory, bytes); });
}

void HostPool::trim() {
  std::unique_lock lock(mutex_);
  drop_idle_down_to(0);
  lock.unlock();
  device::wait_for_deferred();
}

HostBlock HostPool::take(std::size_t bytes, const device::Allocation& near, bool shared) {
  const std::size_t capacity = capacity_for(bytes);
  shared = shared && can_share_;
  if (HostBlock idle = take_idle(capacity, shared); idle.data() != nullptr) {
    idle.state_.pin.renew(idle.data(), capacity, near);
    return idle;
  }

  HostBlock block = allocate(capacity, 0);
  if (block.data() == nullptr) {
    trim();
    block = or_fail(allocate(capacity, 0), bytes);
  }
  if (block.state_.origin != HostBlock::Origin::mapped || !reserve_pinned(capacity)) return block;
  if (shared && !share(block.state_)) {
    can_share_ = false;
    release_pinned(capacity);
    return take(bytes, near);
  }
  // After a fork, copy-on-write could move the pages away from under the GPU.
  madvise(block.data(), capacity, MADV_DONTFORK);
  // MPI copies between ranks page by page. Pinning makes the whole block resident anyway.
  madvise(block.data(), capacity, MADV_HUGEPAGE);
  if (near.backend->pin(block.data(), capacity, near)) {
    block.state_.origin = HostBlock::Origin::pinned;
    block.state_.pin = Pin::made_for(near);
  } else {
    release_pinned(capacity);
  }
  return block;
}

HostBlock HostPool::take_pageable(std::size_t bytes) {
  return or_fail(allocate(capacity_for(bytes), 0), bytes);
}

HostBlock HostPool::take_sparse(std::size_t bytes) {
  return or_fail(allocate(capacity_for(bytes), MAP_NORESERVE), bytes);
}

void HostPool::give_back(const HostBlock::State& block) {
  if (block.origin == HostBlock::Origin::heap) return std::free(block.data);
  if (block.origin == HostBlock::Origin::mapped) return unmap(block);
  const std::lock_guard lock(mutex_);
  Idle*& first = idle_[list_for(block.capacity, block.shared_offset != 0)];
  first = new (block.data) Idle{first, block};
  idle_bytes_ += block.capacity;
}

HostPool& host_pool() {
  static HostPool pool(settings().pinned_limit);
  static_assert(std::is_trivially_destructible_v<HostPool>, "exit handlers call MPI too");
  return pool;
}

}  // namespace mpimedic::guard
