// What back ends have in common that use only a GPU's copy engines, through a runtime that has no current
// device and no reset. An allocation's context is its `Gpu`.
#pragma once

#include <atomic>
#include <mutex>

#include "device/backend.hpp"

namespace mpimedic::device::dma {

class Queue;

// It lives as long as the process.
struct Gpu {
  int ordinal = 0;
  std::uint64_t id = 0;    // see `Backend::gpu_of`
  void* driver = nullptr;  // GPUs of one driver can all use the host memory that it has pinned

  std::mutex idle_mutex;
  Queue* first_idle = nullptr;
};

// Host memory that the GPUs of one driver can copy.
struct Pinned {
  std::uintptr_t on_host = 0, on_gpu = 0;
  std::size_t bytes = 0;
  void* driver = nullptr;
};

class Backend : public device::Backend {
 public:
  Capabilities capabilities() const final;
  bool thread_has_context() const final { return process_has_context(); }
  // The one that was copied from or to last.
  std::optional<Allocation> current_device() final;
  OwnedQueue queue_for(const Allocation& allocation) final;

  std::optional<Context> context_of(const Allocation& allocation) final;
  bool pin(void* memory, std::size_t bytes, const Allocation& near) const final;
  bool unpin(void* memory) const final;
  std::uint32_t resets_noticed() const final { return 0; }
  // The GPU's address for these bytes, if `pin` has given it one. Otherwise 0.
  std::uintptr_t pinned_address(std::uintptr_t address, std::size_t bytes, const Gpu& gpu) const;

  std::uint64_t gpu_of(const Allocation& allocation) const final;
  std::optional<Allocation> allocate_spare(std::size_t bytes, const Allocation& near) final;
  void copy_and_wait(void* to, const void* from, std::size_t bytes) final;

 protected:
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it is no method
  ~Backend() = default;

  Allocation allocation_on(Gpu& gpu, MemoryKind kind = MemoryKind::host) {
    return {.backend = this, .kind = kind, .context = &gpu, .ordinal = gpu.ordinal};
  }

 private:
  virtual Queue* make_queue(Gpu& gpu) = 0;
  // The GPU's address for it, or 0.
  virtual std::uintptr_t lock(void* memory, std::size_t bytes, const Gpu& gpu) const = 0;
  virtual bool unlock(const Pinned& pinned) const = 0;
  // Nothing if the runtime does not tell.
  virtual std::optional<std::size_t> free_bytes(const Gpu& gpu) const = 0;
  // Null on failure.
  virtual void* allocate_on(const Gpu& gpu, std::size_t bytes) const = 0;

  std::atomic<Gpu*> last_used_{nullptr};
};

}  // namespace mpimedic::device::dma
