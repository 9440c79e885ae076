// Host memory for staged data: pinned and reused up to a limit, pageable beyond it.
//
// Each block is a mapping of its own that ends in an inaccessible page. Open MPI writes the whole of a
// message that it should truncate, and that page keeps it out of other messages.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "device/device.hpp"
#include "guard/process/kept_file.hpp"

namespace mpimedic::guard {

// Four sizes to each power of two, so that at most a fifth of a block is unused.
std::size_t size_class_of(std::size_t bytes, std::size_t smallest_step);

// Host memory that other ranks can map: a file without a name, which ends with the last process that has it.
// No offset is used twice, so what a peer still maps is never another block.
class SharedFile {
 public:
  // A negative descriptor if the system refuses. It stays open for good.
  SharedFile();

  int descriptor() const { return file_.get(); }

  // The offset of so many new bytes, which are zero.
  std::optional<std::int64_t> add(std::size_t bytes);

 private:
  KeptFile file_;
  std::atomic<std::int64_t> size_{0};
};

// Of this process's file or a peer's, in place of the pages at `over` if that is given. Null on failure.
void* map_shared(int descriptor, std::int64_t offset, std::size_t bytes, void* over = nullptr);
// Gives the memory back. The bytes are zero from then on.
void remove_from_shared(int descriptor, std::int64_t offset, std::size_t bytes);

// Who has pinned some memory. To another vendor's GPUs it is pageable.
struct Pin {
  device::Backend* backend = nullptr;
  std::uint32_t resets = 0;

  static Pin made_for(const device::Allocation& near) {
    return {near.backend, near.backend->resets_noticed()};
  }
  // Before each use, since a reset of the device unpins it.
  void renew(void* memory, std::size_t bytes, const device::Allocation& near);
};

class HostPool;

class HostBlock {
 public:
  HostBlock() = default;
  HostBlock(HostBlock&& other) noexcept : state_(std::exchange(other.state_, {})) {}
  HostBlock& operator=(HostBlock&& other) noexcept {
    HostBlock taken(std::move(other));
    std::swap(state_, taken.state_);
    return *this;
  }
  ~HostBlock();

  std::byte* data() const { return state_.data; }
  std::size_t capacity() const { return state_.capacity; }
  // Where it lies in the pool's shared file. 0 unless it is shared, and pinned so that it will be used again.
  std::int64_t shared_offset() const { return state_.origin == Origin::pinned ? state_.shared_offset : 0; }

 private:
  friend class HostPool;
  enum class Origin { pinned, mapped, heap };
  struct State {
    HostPool* pool = nullptr;
    std::byte* data = nullptr;
    std::size_t capacity = 0;
    Origin origin = Origin::heap;
    std::int64_t shared_offset = 0;
    Pin pin{};
  };

  explicit HostBlock(const State& state) : state_(state) {}

  State state_;
};

// All its `take` calls throw a Failure if there is no memory.
class HostPool {
 public:
  explicit HostPool(std::size_t pinned_limit) : pinned_limit_(pinned_limit) {}

  // The file's offset 0 must be taken already.
  void share_through(SharedFile& file) {
    file_ = &file;
    can_share_ = true;
  }

  // For copies to and from `near`. A peer may write to one that is `shared`, if the pool can share.
  HostBlock take(std::size_t bytes, const device::Allocation& near, bool shared = false);
  HostBlock take_pageable(std::size_t bytes);
  // For a wide range of which little is touched.
  HostBlock take_sparse(std::size_t bytes);

  // Pins memory that is not the pool's, within the same limit.
  bool pin_other(void* memory, std::size_t bytes, const device::Allocation& near);
  // It returns before that is done.
  void unpin_and_unmap_other(void* memory, std::size_t bytes, device::Backend& backend);

  // Gives all idle blocks back to the system. That waits for the device, for a while.
  void trim();

  // Whether a message of that size should have a block of its own, and not a `SlabSlot`.
  bool has_block_for(std::size_t bytes, bool shared);

 private:
  friend class HostBlock;
  struct Idle {
    Idle* next;
    HostBlock::State block;
  };

  HostBlock allocate(std::size_t capacity, int flags);
  HostBlock take_idle(std::size_t capacity, bool shared);
  bool share(HostBlock::State& block);
  bool reserve_pinned(std::size_t capacity);
  void release_pinned(std::size_t capacity);
  // These two need the lock.
  void unpin_later(void* memory, std::size_t bytes, device::Backend& backend, std::function<void()> unmap_it);
  void drop_idle_down_to(std::size_t bytes);
  void give_back(const HostBlock::State& block);
  void unmap(const HostBlock::State& block);

  const std::size_t pinned_limit_;
  SharedFile* file_ = nullptr;
  std::atomic<bool> can_share_{false};
  std::atomic<int> mapped_blocks_{0};
  std::mutex mutex_;
  std::size_t pinned_bytes_ = 0;
  std::size_t idle_bytes_ = 0, unpinning_bytes_ = 0;  // of those
  std::array<Idle*, 512> idle_{};  // by size class, and in each the private before the shared
};

// The process's pool.
HostPool& host_pool();

}  // namespace mpimedic::guard
