// All that the guard needs of a GPU. The driver is the one that the program loaded: nothing here loads or
// initialises it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "device/loader_watch.hpp"
#include "record/small_vector.hpp"

namespace mpimedic::device {

enum class MemoryKind { host, device, pool, managed };

constexpr const char* name_of(MemoryKind kind) {
  constexpr const char* names[] = {"host", "device", "pool", "managed"};
  return names[static_cast<int>(kind)];
}

// Drivers reserve GPU addresses in aligned ranges of this size, so one look at a range speaks for all of it
// when it finds host memory.
inline constexpr std::uintptr_t address_granule = std::uintptr_t{2} << 20;

struct Allocation {
  MemoryKind kind = MemoryKind::host;
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  void* context = nullptr;  // null for pool memory
  int ordinal = 0;
  std::uint64_t id = 0;  // tells it from a later one at the same addresses

  bool operator==(const Allocation&) const = default;
  bool on_gpu() const { return kind != MemoryKind::host; }
  bool holds(std::uintptr_t address) const { return address >= begin && address < end; }
};

// Thrown when a driver call fails, and fails again when it is repeated.
struct Error {
  const char* call;
  int code;
  const char* name;
};

bool driver_loaded();
// Whether `driver_loaded` has found one; this does not look.
bool driver_found();

// Lets `surely_absent` answer from now on. The anchor is null, or a library that stays loaded for good.
void watch_for_driver(LoaderMark anchor);

// True only if no driver is loaded, at the cost of two loads. False says nothing.
inline bool surely_absent() { return nothing_loaded_since_anchor(); }

// False too while `driver_loaded` has not found a driver; this does not look for one.
bool thread_has_context();

// The rest needs a loaded driver.

Allocation locate(std::uintptr_t address);
// Quicker, since it asks less. False says nothing.
bool driver_says_host(std::uintptr_t address);

std::string driver_file();
// Their names, in order; as many as the driver would tell.
std::string visible_devices();

bool driver_initialised();
bool process_has_context();

// Makes host memory quick to copy, using the context of `near`. Unpinned memory works too, so these two
// report failure instead of throwing.
bool pin(void* memory, std::size_t bytes, const Allocation& near);
bool unpin(void* memory, const Allocation& near);
// Grows when a copy notices that a device has been reset, which unpins what its context had pinned.
std::uint32_t resets_noticed();

// One end of a copy of `slices` times `rows` times `width` bytes.
struct BoxEnd {
  std::uintptr_t address;
  std::size_t row_pitch = 0;
  std::size_t rows_per_slice = 0;
};

struct Box {
  BoxEnd to, from;
  std::size_t width;
  std::size_t rows = 1;
  std::size_t slices = 1;
};

inline constexpr std::int64_t max_pitch = INT32_MAX;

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

// Makes the context of an allocation current, and puts back the thread's own.
class ContextScope {
 public:
  explicit ContextScope(const Allocation& allocation);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  void* context() const { return context_; }

 private:
  void* context_ = nullptr;
  bool pushed_ = false;
};

// Copies to or from one context's memory, on a stream that nobody else is using.
class CopyQueue {
 public:
  explicit CopyQueue(const Allocation& allocation);
  CopyQueue(const CopyQueue&) = delete;
  CopyQueue& operator=(const CopyQueue&) = delete;
  ~CopyQueue();

  bool serves(const Allocation& allocation) const;
  void copy(const Box& box);
  void wait();

  // False if this context cannot run the kernel that copies blocks.
  bool load_kernel();
  // The allocation around the address, if that kernel may use it; otherwise nothing.
  AddressRange open_to_kernel(std::uintptr_t address) const;
  // The kernel must be loaded, and the blocks and their list open to it. The list is in use until `wait`.
  void copy(std::span<const Block> blocks);

 private:
  void enqueue(const Box& box);
  void enqueue(std::span<const Block> blocks);
  bool is_busy() const { return !in_flight_.empty() || !blocks_in_flight_.empty(); }

  ContextScope scope_;
  int ordinal_;
  std::uint64_t context_id_ = 0;
  bool reusable_ = false;
  void* stream_ = nullptr;
  record::SmallVector<Box, 4> in_flight_;
  void* kernel_ = nullptr;
  std::span<const Block> blocks_in_flight_;
};

}  // namespace mpimedic::device
