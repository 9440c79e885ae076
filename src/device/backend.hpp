// All that mpimedic needs of one vendor's GPUs.
//
// No call here waits for a kernel of the program's, or disturbs its state in the driver, unless it says so.
// Those that "wait for the device" belong in `defer`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "device/box.hpp"
#include "device/reduction.hpp"
#include "record/gpu_vendor.hpp"

namespace mpimedic::device {

class Backend;

enum class MemoryKind { host, device, pool, mapped, managed };

constexpr const char* name_of(MemoryKind kind) {
  constexpr const char* names[] = {"host", "device", "pool", "mapped", "managed"};
  return names[static_cast<int>(kind)];
}

struct Allocation {
  Backend* backend = nullptr;  // null for host memory
  MemoryKind kind = MemoryKind::host;
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  void* context = nullptr;  // null for memory that belongs to the device as a whole
  int ordinal = 0;
  std::uint64_t id = 0;  // tells it from a later one at the same addresses; 0 if nothing does

  // Not by its kind: a failing driver may not tell pool from mapped memory, and it would seem freed.
  bool operator==(const Allocation& other) const {
    return backend == other.backend && begin == other.begin && end == other.end && context == other.context &&
           ordinal == other.ordinal && id == other.id;
  }
  bool on_gpu() const { return kind != MemoryKind::host; }
  bool holds(std::uintptr_t address) const { return address >= begin && address < end; }
};

// What a mapping belongs to, and ends with.
struct Context {
  Backend* backend = nullptr;
  void* handle = nullptr;
  std::uint64_t id = 0;  // no other has it, also after a reset; 0 if unknown
};

// An allocation as another process of this node can open it.
struct SharedAllocation {
  std::array<std::uint64_t, 8> handle{};
  record::GpuVendor vendor = record::GpuVendor::nvidia;
  std::uint64_t bytes = 0;
  // Where the handle holds a file descriptor: whose that is, and of which file.
  int owner = 0;
  std::uint64_t inode = 0;
};

// Thrown when a driver call fails, and fails again when it is repeated.
struct Error {
  const char* call;
  int code;
  const char* name;
  bool is_kernel_fault = false;  // the call only reports what code on the GPU has done earlier
};

// One of the many small copies that a kernel makes at once.
struct Block {
  std::uintptr_t to, from;
  std::uint32_t bytes;
  std::uint32_t unit = (to | from | bytes) % 8 == 0 ? 8 : (to | from | bytes) % 4 == 0 ? 4 : 1;
};

struct AddressRange {
  std::uintptr_t begin = 0, end = 0;

  bool holds(std::uintptr_t first, std::uintptr_t past) const {
    return begin <= first && first < past && past <= end;
  }
};

// Copies that run in order, apart from the program's work. Any thread may use it, one at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual bool serves(const Allocation& allocation) const = 0;
  // Before the allocation is read or written: lets a memcpy or memset of the runtime land, which may still be
  // in flight although it has returned. That can take a wait for the program's default stream, which is
  // bounded. False if the bound was reached.
  virtual bool follow_earlier_writes(const Allocation& allocation) = 0;

  virtual void copy(std::span<const Box> boxes) = 0;
  // Makes them again if the wait fails.
  void copy_and_wait(std::span<const Box> boxes);

  // A back end without kernels has none of the next four.

  // Whether the kernel that copies blocks is ready. Asking has it loaded, for a later queue.
  virtual bool has_kernel() { return false; }
  // The allocation around the address, if that kernel may use it; otherwise nothing. Mapped memory is
  // followed from piece to piece, as far as `past`.
  virtual AddressRange open_to_kernel(std::uintptr_t /*address*/, std::uintptr_t /*past*/) const {
    return {};
  }
  // The blocks and their list must be open to the kernel. False, with nothing done, if it would not start.
  virtual bool copy_blocks(std::span<const Block> /*blocks*/) { return false; }

  // False, with nothing done, if no kernel can do it now. Asking has one loaded, and may once wait 50 ms.
  virtual bool reduce(const ReductionStep& /*step*/) { return false; }

  // For the end of all copies so far. After an error they may not have run.
  virtual bool poll() = 0;
  virtual void wait() = 0;

  // Waits for copies in flight, and gives the queue back for another use.
  struct Release {
    void operator()(Queue* queue) const { queue->release(); }
  };

 private:
  virtual void release() = 0;
};

using OwnedQueue = std::unique_ptr<Queue, Queue::Release>;

// Pages are never smaller, and never hold both kinds of memory.
inline constexpr std::uintptr_t smallest_address_granule = 4 << 10;

struct Capabilities {
  // GPU addresses are reserved in aligned ranges of this size, a power of two. So one look at a range speaks
  // for all of it when it finds host memory.
  std::uintptr_t address_granule;
  std::int64_t max_pitch;
  // A smaller flat copy from the host needs the compute engine, for which processes that share a GPU take
  // turns. The same bytes as two rows do not.
  std::int64_t smallest_flat_upload = 0;
  bool has_kernels = false;
  // Whether a queue can use the memory of another device of this process.
  bool reaches_other_devices = false;
  bool needs_self_test = false;
};

// The device that `Backend::start_device` took.
struct StartedDevice {
  int visible = 0, ordinal = 0;
  std::string name, bus;
};

// In the form of `StartedDevice::bus`.
std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function);

// For `Backend::gpu_of`.
constexpr std::uint64_t id_from_uuid(const std::array<std::uint64_t, 2>& uuid) {
  return uuid[0] * 0x9e3779b97f4a7c15 + uuid[1];
}

// An answer of `Backend::wait_for_device`.
inline constexpr const char* during_graph_capture = "while the program captures a graph";

class Backend {
 public:
  virtual record::GpuVendor vendor() const = 0;
  virtual Capabilities capabilities() const = 0;

  // Looks for the driver among the loaded libraries. It neither loads nor initialises it. All below needs
  // that driver.
  virtual bool attach() = 0;
  virtual std::string driver_file() const = 0;
  // Their names, a line each; as many as the driver would tell.
  virtual std::string visible_devices() const = 0;
  virtual bool is_initialised() const = 0;
  virtual bool thread_has_context() const = 0;
  virtual bool process_has_context() const = 0;

  // Host memory's stand-in for a `near`: the thread's current context, if it has one.
  virtual std::optional<Allocation> current_device() = 0;
  // A `near` for the self-test, before the program has shown a buffer. Nothing if it has started no GPU.
  virtual std::optional<Allocation> any_device() { return current_device(); }
  virtual Allocation locate(std::uintptr_t address) = 0;
  // Quicker, since it asks less. False says nothing.
  virtual bool says_host(std::uintptr_t address) const = 0;
  // Whether these bytes are to an MPI as the probe's are: one piece, made as `allocate` makes that kind, on
  // the thread's current device.
  virtual bool is_as_probed(const Allocation& allocation, AddressRange bytes) const = 0;

  virtual OwnedQueue queue_for(const Allocation& allocation) = 0;
  // For all work on the allocation's device; without one, on the thread's current device. Gives null, or
  // words that follow "cannot wait".
  virtual const char* wait_for_device(const Allocation* allocation) const = 0;

  // There is a way round a failure of any of the next, so they report it instead of throwing.

  virtual std::optional<Context> context_of(const Allocation& allocation) = 0;
  // Makes host memory quick to copy.
  virtual bool pin(void* memory, std::size_t bytes, const Allocation& near) const = 0;
  // Waits for the device.
  virtual bool unpin(void* memory) const = 0;
  // Grows when a queue notices that a device has been reset, which unpins what its context had pinned.
  virtual std::uint32_t resets_noticed() const = 0;

  // A number for the GPU that is the same in every process, whichever GPUs each can see. 0 if unknown.
  virtual std::uint64_t gpu_of(const Allocation& allocation) const = 0;
  virtual std::optional<SharedAllocation> share(const Allocation& allocation) const = 0;
  // The address of its first byte, or 0. Success does not prove that its owner still has it.
  virtual std::uintptr_t open_shared(const SharedAllocation& shared, const Context& context) const = 0;
  // Waits for the device.
  virtual void close_shared(std::uintptr_t address, const Context& context) const = 0;

  // Memory that can be shared. Nothing if it would take more than an eighth of what is free.
  virtual std::optional<Allocation> allocate_spare(std::size_t bytes, const Allocation& near) = 0;
  // Waits for the device. The memory must still be there.
  virtual void free_spare(const Allocation& allocation) const = 0;

  // The rest is for the probe, which plays the program, and so may wait for anything.

  // In place of `attach`. Gives null, or why the driver cannot be loaded.
  virtual const char* load_driver() = 0;
  // Makes one of the visible devices current. Nothing if there is none.
  virtual std::optional<StartedDevice> start_device(int rank_on_node) = 0;
  // Null if the driver has no such memory.
  virtual void* allocate(MemoryKind kind, std::size_t bytes) const = 0;
  // As a program's copy, so it may move managed memory to the GPU. It also serves a driver that is attached.
  virtual void copy_and_wait(void* to, const void* from, std::size_t bytes) = 0;

 protected:
  // Back ends live as long as the process.
  ~Backend() = default;

  // Memory that `allocate_spare` has just made, by its context and first byte. It is freed if that fails.
  std::optional<Allocation> locate_spare(const Allocation& made);
};

}  // namespace mpimedic::device
