// Host memory for staged data: pinned and reused up to a limit, pageable beyond it.
//
// Each block is a mapping of its own that ends in an inaccessible page. Open MPI writes the whole of a
// message that it should truncate, and that page keeps it out of other messages.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

#include "device/device.hpp"

namespace mpimedic::guard {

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

 private:
  friend class HostPool;
  enum class Origin { pinned, mapped, heap };
  struct State {
    HostPool* pool = nullptr;
    std::byte* data = nullptr;
    std::size_t capacity = 0;
    Origin origin = Origin::heap;
  };

  explicit HostBlock(const State& state) : state_(state) {}

  State state_;
};

// All its `take` calls throw a Failure if there is no memory.
class HostPool {
 public:
  explicit HostPool(std::size_t pinned_limit) : pinned_limit_(pinned_limit) {}

  // For copies to and from `near`.
  HostBlock take(std::size_t bytes, const device::Allocation& near);
  HostBlock take_pageable(std::size_t bytes);
  // For a wide range of which little is touched.
  HostBlock take_sparse(std::size_t bytes);

  // Gives all idle blocks back to the system.
  void trim(const device::Allocation& near);

  // The kernel allows a process 65,530 mappings, and a block takes two. Past these many blocks, new ones
  // come from the heap. Small ones get there first.
  static constexpr int max_mapped_blocks = 16384;
  static constexpr int max_mapped_small_blocks = 12288;

 private:
  friend class HostBlock;
  struct Idle {
    Idle* next;
    std::size_t capacity;
  };

  HostBlock allocate(std::size_t capacity, int flags);
  std::byte* take_idle(std::size_t capacity);
  bool reserve_pinned(std::size_t capacity, const device::Allocation& near);
  bool drop_one_idle(const device::Allocation& near);
  void give_back(const HostBlock::State& block);
  void unmap(void* data, std::size_t capacity);

  const std::size_t pinned_limit_;
  std::atomic<int> mapped_blocks_{0};
  std::mutex mutex_;
  std::size_t pinned_bytes_ = 0;
  std::size_t idle_bytes_ = 0;
  std::array<Idle*, 256> idle_{};  // by size class
};

// The process's pool.
HostPool& host_pool();

}  // namespace mpimedic::guard
