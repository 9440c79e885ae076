// The GPUs of all back ends whose driver the program has loaded. Nothing here loads or initialises one.
#pragma once

#include <atomic>

#include "device/backend.hpp"
#include "device/host_memory.hpp"
#include "device/loader_watch.hpp"

namespace mpimedic::device {

// All that mpimedic has, loaded or not.
std::span<Backend* const> backends();

namespace detail {
inline constinit std::atomic<unsigned> attached_backends{0};  // a bit for each
inline constinit std::atomic<std::uintptr_t> offsets_in_granule{UINTPTR_MAX >> 1};
void attach_new_drivers();
}  // namespace detail

// Whether `driver_loaded` has found one; this does not look.
inline bool driver_found() { return detail::attached_backends.load(std::memory_order_acquire) != 0; }

// It looks also when it has found one, since another vendor's may follow.
inline bool driver_loaded() {
  if (!nothing_loaded_since_anchor()) detail::attach_new_drivers();
  return driver_found();
}

// Lets `driver_loaded` answer without asking the loader. The anchor is null, or a library that stays loaded.
void watch_for_driver(LoaderMark anchor);

// The rest speaks of the drivers that have been found.

// Null if that vendor's has not been.
Backend* attached_backend(record::GpuVendor vendor);

// As `Backend::current_device`, of the first that has one.
std::optional<Allocation> current_device();
Allocation locate(std::uintptr_t address);
// Quicker, since it asks less. False says nothing.
bool is_on_host(std::uintptr_t address);
// The smallest of theirs: see `Capabilities`.
inline std::uintptr_t address_granule() {
  return detail::offsets_in_granule.load(std::memory_order_relaxed) + 1;
}

bool thread_has_context();
bool process_has_context();
// As `Backend::wait_for_device`.
const char* wait_for_device(const Allocation* allocation);

}  // namespace mpimedic::device
