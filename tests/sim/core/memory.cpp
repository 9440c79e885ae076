#include "memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "error.hpp"
#include "vendor.hpp"

namespace sim {
namespace {

constexpr Layout kWholePages{kHostPageBytes, kHostPageBytes};

Arena::Block allocate_host(size_t bytes, size_t alignment) {
  void* start = nullptr;
  require(posix_memalign(&start, std::max(alignment, kHostPageBytes), bytes) == 0, kOutOfMemory,
          "the host has no memory left");
  return {address_of(start), static_cast<std::byte*>(start)};
}

// The addresses of shared memory cannot map its file, since they may share a page with other allocations. So
// the CPU gets a copy, and what it changes is written back.
void exchange_with_cpu(Allocation& allocation, bool stays_open) {
  std::byte* visible = pointer_to(allocation.base);
  for (size_t i = 0; i < allocation.shown_to_cpu.size(); ++i) {
    if (visible[i] != allocation.shown_to_cpu[i]) allocation.contents[i] = visible[i];
  }
  allocation.shown_to_cpu.assign(allocation.contents,
                                 allocation.contents + (stays_open ? allocation.bytes : 0));
  std::ranges::copy(allocation.shown_to_cpu, visible);
}

// Lets go of the physical memory, and keeps the addresses.
void drop_pages(void* start, size_t bytes) {
  if (mmap(start, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
    std::abort();
}

// Shows shared contents at the allocation's own addresses too.
void mirror(const Allocation& allocation) {
  // With an old size of 0, this maps the same shared pages a second time. UCX's hook would drop the address.
  if (syscall(SYS_mremap, allocation.contents, size_t{0}, allocation.bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
              pointer_to(allocation.base)) == -1) {
    std::abort();
  }
}

void open_mapping_to_cpu(Allocation& mapping, bool allowed) {
  if (!std::exchange(mapping.is_mirrored, true)) mirror(mapping);
  mprotect(pointer_to(mapping.base), mapping.bytes, allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
}

}  // namespace

std::byte* Allocation::reach(Address address, size_t length) {
  const size_t offset = address - base;
  const size_t end = untouched.empty() ? 0 : offset + length;
  for (size_t piece = offset / kPoisonPieceBytes; piece * kPoisonPieceBytes < end; ++piece) {
    if (!untouched[piece]) continue;
    untouched[piece] = false;
    if (shared) {
      shared->touch(piece);
      continue;
    }
    const size_t start = piece * kPoisonPieceBytes;
    std::memset(contents + start, kSimPoison, std::min(kPoisonPieceBytes, bytes - start));
  }
  return contents + offset;
}

const IpcName& Memory::share(Allocation& allocation) const {
  std::unique_ptr<SharedContents>& shared = allocation.shared;
  if (shared) return shared->name();
  shared = std::make_unique<SharedContents>(allocation.bytes, allocation.device);
  for (size_t piece = 0; piece < allocation.untouched.size(); ++piece) {
    if (allocation.untouched[piece]) continue;
    const size_t start = piece * kPoisonPieceBytes;
    shared->touch(piece);
    std::memcpy(shared->data() + start, allocation.contents + start,
                std::min(kPoisonPieceBytes, allocation.bytes - start));
  }
  allocation.contents = shared->data();
  if (open_to_cpu_) mirror(allocation);
  return shared->name();
}

Memory::Memory(const Settings& settings, SimCounters& counters)
    : page_bytes_(settings.layout.page_bytes),
      open_to_cpu_(settings.cpu_access),
      high_addresses_(settings.high_addresses),
      reserved_(settings.layout, Visibility::no_access),
      aliases_(kWholePages, Visibility::no_access),
      counters_(counters) {
  // Pages that are mirrored, or that move between the host and a device, cannot be shared.
  const Arena plain = open_to_cpu_
                          ? Arena(kWholePages, Visibility::contents)
                          : Arena(settings.layout, high_addresses_ ? Visibility::outside_address_space
                                                                   : Visibility::no_access);
  const Arena managed(settings.layout.page_bytes == kHostPageBytes ? kWholePages : settings.layout,
                      Visibility::contents);
  devices_.assign(settings.valid ? settings.devices : 0, {settings.bytes_per_device, plain, plain, managed});
}

Address Memory::allocate(Kind kind, size_t bytes, int device, ContextHandle context, size_t alignment) {
  require_argument(bytes > 0, "an allocation of no bytes");
  const bool on_gpu = kind != Kind::pinned;
  require(!on_gpu || bytes <= free_bytes(device), kOutOfMemory,
          "the device is full; the variable that ends in _SIM_MEMORY_MIB sets its size");
  Allocation& added = add(
      kind, on_gpu ? devices_[device].arena(kind).take(bytes, alignment) : allocate_host(bytes, alignment),
      bytes, device, context);
  if (!added.hidden()) std::memset(added.contents, kSimPoison, bytes);
  if (open_to_cpu_) added.reach(added.base, bytes);
  return added.base;
}

void Memory::register_host(Address base, size_t bytes, int device, ContextHandle context) {
  require_argument(base != 0 && bytes > 0 && base + bytes > base, "an empty or impossible range");
  require_argument(!in_gpu_page(base) && !in_gpu_page(base + bytes - 1), "GPU memory cannot be registered");
  require(!any_allocation_in({base, bytes}), kAlreadyRegistered, "part of the range is pinned already");
  add(Kind::registered, {base, pointer_to(base)}, bytes, device, context);
}

Address Memory::alias_host(Address base, size_t bytes, int device) {
  require_argument(base != 0 && bytes > 0 && base + bytes > base, "an empty or impossible range");
  for (const Address end : {base, base + bytes - 1}) {
    const Allocation* found = find(end);
    require_argument(found != nullptr ? !found->hidden() : !in_gpu_page(end),
                     "GPU memory cannot be registered");
  }
  const size_t offset = base % kHostPageBytes;
  return add(Kind::registered, {aliases_.take(offset + bytes).address + offset, pointer_to(base)}, bytes,
             device, nullptr)
      .base;
}

Address Memory::import(std::unique_ptr<SharedContents> shared, int device, ContextHandle context) {
  const size_t bytes = shared->name().bytes;
  const Address base = devices_[device].plain.take(bytes).address;
  Allocation& added = add(Kind::imported, {base, shared->data()}, bytes, device, context);
  added.shared = std::move(shared);
  added.references = 1;
  if (open_to_cpu_) mirror(added);
  return base;
}

Allocation& Memory::add(Kind kind, Arena::Block block, size_t bytes, int device, ContextHandle context) {
  // Possible only if registered memory was freed, and the system has handed its addresses out again.
  if (allocations_.contains(block.address)) release(block.address);
  Allocation& added = allocations_[block.address];
  added.base = block.address;
  added.bytes = added.usable_bytes = bytes;
  added.reservation = {block.address, bytes};
  added.kind = kind;
  added.device = device;
  added.context = context;
  added.buffer_id = ++last_buffer_id_;
  added.contents = block.contents;
  if (added.hidden() && kind != Kind::mapped)
    added.untouched.assign(round_up(bytes, kPoisonPieceBytes) / kPoisonPieceBytes, true);
  if (kind == Kind::imported) {
    ++counters_.live_ipc_mappings;
    return added;
  }
  ++counters_.allocations;
  if (added.on_gpu()) {
    counters_.device_allocations += kind == Kind::device ? 1 : 0;
    counters_.pool_allocations += kind == Kind::pool ? 1 : 0;
    counters_.managed_allocations += kind == Kind::managed ? 1 : 0;
    devices_[device].free_bytes -= bytes;
  } else {
    ++counters_.pinnings;
    counters_.pinned_bytes += bytes;
    counters_.peak_pinned_bytes = std::max(counters_.peak_pinned_bytes, counters_.pinned_bytes);
  }
  return added;
}

void Memory::release(Address base) {
  const Allocation gone = std::move(allocations_.extract(base).mapped());
  if (gone.on_gpu()) {
    if (gone.kind != Kind::mapped) devices_[gone.device].arena(gone.kind).give_back(base, gone.bytes);
    if (gone.kind == Kind::imported) {
      --counters_.live_ipc_mappings;
    } else {
      devices_[gone.device].free_bytes += gone.bytes;
    }
    return;
  }
  counters_.pinned_bytes -= gone.bytes;
  if (gone.kind == Kind::pinned) std::free(gone.contents);
  if (aliases_.covers(base))
    aliases_.give_back(base - base % kHostPageBytes, base % kHostPageBytes + gone.bytes);
}

void Memory::release_all_of(ContextHandle context) {
  for (auto next = allocations_.begin(); next != allocations_.end();) {
    const Allocation& allocation = (next++)->second;
    if (allocation.context == context) release(allocation.base);
  }
}

Range Memory::whole_pages(Address start, size_t bytes) const {
  require_argument(bytes > 0 && start % page_bytes_ == 0 && bytes % page_bytes_ == 0,
                   "an address or a size is not a multiple of the granularity");
  return {start, bytes};
}

PhysicalMemory Memory::create_physical(size_t bytes, int device, unsigned handle_types) const {
  require(whole_pages(0, bytes).bytes <= free_bytes(device), kOutOfMemory, "the device is full");
  auto file = std::make_shared<Descriptor>(memfd_create(vendor().label, MFD_CLOEXEC));
  const std::vector<unsigned char> page(page_bytes_, kSimPoison);
  for (size_t done = 0; done < bytes; done += page.size()) {
    require(std::cmp_equal(write(file->number, page.data(), page.size()), page.size()), kOutOfMemory,
            "the host has no memory or no descriptor left");
  }
  return {std::move(file), bytes, device, handle_types};
}

Address Memory::reserve(size_t bytes, size_t alignment) {
  const Arena::Block block = reserved_.take(bytes, alignment);
  reservations_[block.address] = {bytes, block.contents};
  return block.address;
}

void Memory::free_reservation(Range range) {
  const auto found = reservations_.find(range.start);
  require_argument(found != reservations_.end() && found->second.bytes == range.bytes,
                   "this is not a whole reservation");
  require_argument(!any_allocation_in(range), "part of the reservation is still mapped");
  reserved_.give_back(range.start, range.bytes);
  reservations_.erase(found);
}

void Memory::map(Range range, const PhysicalMemory& physical) {
  require_argument(range.bytes <= physical.bytes, "the range is larger than the memory");
  require_argument(reserved_.covers(range.start), "the address is not reserved");
  const auto& [start, reservation] = *std::prev(reservations_.upper_bound(range.start));
  const size_t offset = range.start - start;
  require_argument(range.bytes <= reservation.bytes - offset, "the range runs past its reservation");
  require_argument(!any_allocation_in(range), "part of the range is mapped already");
  require(range.bytes <= free_bytes(physical.device), kOutOfMemory, "the device is full");
  std::byte* contents = reservation.contents + offset;
  require(mmap(contents, range.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical.file->number,
               0) == contents,
          kOutOfMemory, "the host has no memory left");
  Allocation& added = add(Kind::mapped, {range.start, contents}, range.bytes, physical.device, nullptr);
  added.usable_bytes = 0;
  added.handle_types = physical.handle_types;
  added.reservation = {start, reservation.bytes};
}

void Memory::unmap(Range range) {
  Range reservation;
  for (const Allocation* mapping : mappings_in(range)) {
    reservation = mapping->reservation;
    drop_pages(mapping->contents, mapping->bytes);
    if (mapping->is_mirrored) drop_pages(pointer_to(mapping->base), mapping->bytes);
    release(mapping->base);
  }
  join_usable_mappings(reservation);
}

void Memory::set_access(Range range, int device, bool allowed) {
  const std::vector<Allocation*> mappings = mappings_in(range);
  require(std::ranges::all_of(mappings, [&](const Allocation* mapping) { return mapping->device == device; }),
          kNotSupported, "access from another device is not simulated");
  for (Allocation* mapping : mappings) {
    mapping->usable_bytes = allowed ? mapping->bytes : 0;
    mapping->peers = allowed ? std::uint64_t{1} << device : 0;
  }
  join_usable_mappings(mappings.front()->reservation);
}

std::vector<Allocation*> Memory::mappings_in(Range range) {
  std::vector<Allocation*> mappings;
  for (size_t done = 0; done < range.bytes; done += mappings.back()->bytes) {
    Allocation* found = find(range.start + done);
    require_argument(found != nullptr && found->kind == Kind::mapped && found->base == range.start + done &&
                         found->bytes <= range.bytes - done && found->reservation.start <= range.start,
                     "the range is not whole mappings of one reservation");
    mappings.push_back(found);
  }
  return mappings;
}

void Memory::join_usable_mappings(Range reservation) {
  const auto first = allocations_.lower_bound(reservation.start);
  const Allocation* next = nullptr;
  for (auto entry = allocations_.lower_bound(reservation.start + reservation.bytes); entry != first;) {
    Allocation& mapping = (--entry)->second;
    const bool joined = next != nullptr && next->base == mapping.base + mapping.bytes;
    if (mapping.usable_bytes > 0) mapping.usable_bytes = mapping.bytes + (joined ? next->usable_bytes : 0);
    next = &mapping;
  }
}

bool Memory::any_allocation_in(Range range) {
  const auto next = allocations_.lower_bound(range.start);
  return find(range.start) != nullptr ||
         (next != allocations_.end() && next->first - range.start < range.bytes);
}

Allocation* Memory::find(Address address) {
  auto entry = allocations_.upper_bound(address);
  if (entry == allocations_.begin()) return nullptr;
  Allocation& candidate = (--entry)->second;
  return address - candidate.base < candidate.bytes ? &candidate : nullptr;
}

Allocation& Memory::starting_at(Address base, int otherwise) {
  Allocation* found = find(base);
  if (found == nullptr || found->base != base) throw Error{otherwise, "no allocation starts at this address"};
  return *found;
}

void Memory::set_cpu_access(Address address, bool allowed) {
  Allocation* allocation = find(address);
  if (allocation == nullptr || !allocation->hidden()) return;
  if (allocation->kind == Kind::mapped) return open_mapping_to_cpu(*allocation, allowed);
  if (open_to_cpu_ || high_addresses_) return;
  allocation->reach(allocation->base, allocation->bytes);
  Arena& arena = devices_[allocation->device].arena(allocation->kind);
  if (allocation->shared) {
    arena.set_cpu_access(address, true);
    exchange_with_cpu(*allocation, allowed);
  }
  arena.set_cpu_access(address, allowed);
}

bool Memory::in_gpu_page(Address address) const {
  return reserved_.covers(address) || aliases_.covers(address) ||
         std::ranges::any_of(devices_, [&](const DeviceMemory& device) {
           return device.plain.covers(address) || device.pool.covers(address) ||
                  device.managed.covers(address);
         });
}

}  // namespace sim
