// All memory that the driver knows: what it allocated, and what was registered with it.
#pragma once

#include <map>
#include <memory>
#include <ranges>
#include <vector>

#include "../control.hpp"
#include "arena.hpp"
#include "descriptor.hpp"
#include "settings.hpp"
#include "shared_contents.hpp"

namespace sim {

enum class Kind { device, pool, managed, imported, mapped, variable, pinned, registered };

struct Range {
  Address start = 0;
  size_t bytes = 0;
};

// Memory that has no address until it is mapped.
struct PhysicalMemory {
  std::shared_ptr<Descriptor> file;
  size_t bytes;
  int device;
  unsigned handle_types;
};

struct Allocation {
  Address base = 0;
  size_t bytes = 0;
  // From `base` on. Mapped memory has none until it is given access, and then runs on into its neighbours.
  size_t usable_bytes = 0;
  Range reservation;  // larger than the allocation only for mapped memory
  Kind kind = Kind::device;
  int device = 0;
  ContextHandle context = nullptr;  // pool and mapped memory have none
  unsigned long long buffer_id = 0;
  bool sync_memops = false;
  unsigned handle_types = 0;  // by which mapped memory may be exported
  std::uint64_t peers = 0;    // a bit for each device that was given access
  bool is_mirrored = false;   // its own addresses show mapped memory's contents, once they are opened
  std::byte* contents = nullptr;
  // Hidden memory is poisoned piece by piece as it is first used, so a huge sparse buffer costs little.
  std::vector<bool> untouched;
  // Once there is an IPC handle, `contents` points into this.
  std::unique_ptr<SharedContents> shared;
  int references = 0;  // of imported memory
  // What shared memory held when it was opened to the CPU.
  std::vector<std::byte> shown_to_cpu;

  bool on_gpu() const { return kind != Kind::pinned && kind != Kind::registered; }
  bool hidden() const { return on_gpu() && kind != Kind::managed; }
  bool holds(Address address, size_t length) const {
    return address >= base && address - base <= usable_bytes && length <= usable_bytes - (address - base);
  }

  // Where the CPU can read and write a range that this allocation holds.
  std::byte* reach(Address address, size_t length);
};

class Memory {
 public:
  Memory(const Settings& settings, SimCounters& counters);

  Address allocate(Kind kind, size_t bytes, int device, ContextHandle context, size_t alignment = 0);
  void register_host(Address base, size_t bytes, int device, ContextHandle context);
  // Registers host memory under a second address, which only devices can use. Such ranges may overlap.
  Address alias_host(Address base, size_t bytes, int device);
  // Maps another process's memory.
  Address import(std::unique_ptr<SharedContents> shared, int device, ContextHandle context);
  // Moves the contents to where other processes can map them.
  const IpcName& share(Allocation& allocation) const;
  void release(Address base);
  void release_all_of(ContextHandle context);

  // Virtual memory management. All sizes are whole GPU pages.
  Range whole_pages(Address start, size_t bytes) const;
  PhysicalMemory create_physical(size_t bytes, int device, unsigned handle_types) const;
  Address reserve(size_t bytes, size_t alignment = 0);
  void free_reservation(Range range);
  void map(Range range, const PhysicalMemory& physical);
  void unmap(Range range);
  void set_access(Range range, int device, bool allowed);

  // Null for pageable host memory.
  Allocation* find(Address address);
  // Throws `otherwise` unless an allocation starts there.
  Allocation& starting_at(Address base, int otherwise = kInvalidValue);
  auto all() { return std::views::values(allocations_); }
  // True also between allocations, in a page that holds GPU memory.
  bool in_gpu_page(Address address) const;
  // Does nothing outside hidden memory. Of mapped memory it opens one mapping.
  void set_cpu_access(Address address, bool allowed);
  size_t free_bytes(int device) const { return devices_[device].free_bytes; }

 private:
  struct DeviceMemory {
    size_t free_bytes = 0;
    Arena plain, pool, managed;

    Arena& arena(Kind kind) { return kind == Kind::managed ? managed : kind == Kind::pool ? pool : plain; }
  };

  Allocation& add(Kind kind, Arena::Block block, size_t bytes, int device, ContextHandle context);

  bool any_allocation_in(Range range);
  // The mappings that make up exactly this range.
  std::vector<Allocation*> mappings_in(Range range);
  void join_usable_mappings(Range reservation);

  struct Reservation {
    size_t bytes;
    std::byte* contents;
  };

  size_t page_bytes_;
  bool open_to_cpu_, high_addresses_;
  Arena reserved_, aliases_;
  std::map<Address, Reservation> reservations_;
  std::vector<DeviceMemory> devices_;
  std::map<Address, Allocation> allocations_;
  unsigned long long last_buffer_id_ = 0;
  SimCounters& counters_;
};

}  // namespace sim
