// Proves on the machine what a back end assumes, with a few small copies, before the program's data depends
// on it. Back ends that have run on real GPUs do without.
#pragma once

#include "device/backend.hpp"

namespace mpimedic::device {

// Null if the allocation's back end can be relied on, and otherwise what went wrong. The first call tests it.
const char* self_test_fault(const Allocation& near);
// Safe in a signal handler.
bool any_self_test_has_failed();

// A process cannot open its own memory, so it leaves its peers some with known contents.
struct SharedSample {
  SharedAllocation allocation;
  std::uint64_t seed = 0;  // of the contents; 0 if there is no sample
};

// The back end must have passed.
SharedSample shared_sample(Backend& backend);
// Whether a peer's memory, when opened near this allocation, is really that memory.
bool can_open_memory_like(const SharedSample& sample, const Allocation& near, const Context& context);

}  // namespace mpimedic::device
