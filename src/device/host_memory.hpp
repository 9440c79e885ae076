// What can be said of an address without asking a driver.
#pragma once

#include <cstdint>

// What sbrk(0) returns. UCX hooks that call, which then takes most of a microsecond.
extern "C" void* __curbrk;

namespace mpimedic::device {

namespace detail {

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  bool holds(std::uintptr_t address) const { return address >= begin && address < end; }
};

// Another library's constructor can call MPI before ours has run. They are empty then.
[[gnu::visibility("hidden")]] extern const Range static_data, main_stack;
inline constinit std::uintptr_t heap_begin = UINTPTR_MAX;

}  // namespace detail

// In the executable, the main heap or the top of the main stack. False says nothing.
inline bool surely_host(std::uintptr_t address) {
  const auto heap_end = reinterpret_cast<std::uintptr_t>(__atomic_load_n(&__curbrk, __ATOMIC_RELAXED));
  return detail::Range{detail::heap_begin, heap_end}.holds(address) || detail::main_stack.holds(address) ||
         detail::static_data.holds(address);
}

bool cpu_can_read(std::uintptr_t address);

}  // namespace mpimedic::device
