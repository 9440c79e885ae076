// What this process has done with MPI and GPUs, and the records that tell of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "device/device.hpp"
#include "guard/table/table.hpp"

namespace mpimedic::guard::activity {

// Tells `run` which MPI is about to start, so that a death in MPI_Init gets that MPI's fixes.
void announce_init();
// Tells `run` that it has started. Only the first call counts.
void announce();

// The next three are safe in a signal handler.

// Those for which MPI claimed support as it started.
record::GpuVendors claimed_gpus();
// Those whose memory MPI has been given, though the CPU cannot read it.
record::GpuVendors passed_gpus();
// Those that had a context as the process was first seen to use a GPU.
record::GpuVendors used_gpus();

void count_staged_call();
// One that has been counted as staged has gone direct.
void recount_as_direct();
void count_staged_bytes(std::int64_t bytes);
// Records the first of each call and kind at once: MPI may kill the process over it without a word.
void count_native_call(const Call& call, const device::Allocation& memory);

// For each call with a GPU buffer.
void note_buffer_on(const device::Allocation& memory);
// The GPUs of those buffers, or failing that the thread's current one.
struct OwnGpus {
  std::vector<std::uint64_t> used;
  int visible = 0;
};
OwnGpus own_gpus();

namespace detail {
inline constinit std::atomic<int> copies_in_flight{0};
inline constinit std::atomic<bool> used_gpu{false};
void note_first_gpu_use();
}  // namespace detail

// While one exists, time in MPI counts as staging.
class Copying {
 public:
  Copying() { detail::copies_in_flight.fetch_add(1, std::memory_order_relaxed); }
  Copying(const Copying& /*other*/) : Copying() {}
  Copying& operator=(const Copying&) = default;
  ~Copying() { detail::copies_in_flight.fetch_sub(1, std::memory_order_relaxed); }

  static bool is_going_on() { return detail::copies_in_flight.load(std::memory_order_relaxed) > 0; }
};

inline bool has_used_gpu() { return detail::used_gpu.load(std::memory_order_relaxed); }
inline void note_gpu_use() {
  if (!has_used_gpu()) detail::note_first_gpu_use();
}
// Programs often release their context before MPI_Finalize.
inline void check_thread_for_gpu_use() {
  if (!has_used_gpu() && device::thread_has_context()) note_gpu_use();
}
void check_process_for_gpu_use();

// Writes what has been counted, once. It is also called as the process exits.
void summarise();

}  // namespace mpimedic::guard::activity
