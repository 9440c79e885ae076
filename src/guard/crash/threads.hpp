// Gives threads a spare stack, on which the handler can run when their own has overflowed.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>

namespace mpimedic::guard::crash {

// The program's own handlers run there too. Every thread has one, so theirs take less address space.
inline constexpr std::size_t first_spare_stack_size = std::size_t{8} << 20;
inline constexpr std::size_t spare_stack_size = std::size_t{1} << 20;

// Equips the calling thread, and all that are started from now on. A small spare stack that it has already is
// replaced only `at_load`: UCX has set one by then, and language runtimes, which rely on theirs, have not.
void equip_threads(bool at_load);

// pthread_create(3).
int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                  void* argument);

struct StackBounds {
  std::uintptr_t top = 0;
  std::size_t size = 0;
};

// Zeros for the first thread, and for one that started unequipped. Safe in a signal handler.
StackBounds own_stack();

}  // namespace mpimedic::guard::crash
