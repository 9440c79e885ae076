// What this process has done with MPI and GPUs, and the records that tell of it.
#pragma once

#include <atomic>
#include <cstdint>

#include "device/device.hpp"
#include "guard/table/table.hpp"

namespace mpimedic::guard::activity {

// Tells `run` which MPI is about to start, so that a death in MPI_Init gets that MPI's fixes.
void announce_init();
// Tells `run` that it has started. Only the first call counts.
void announce();

// For a signal handler: whether MPI claimed GPU support as it started, and whether MPI has been given memory
// that no CPU can read.
bool mpi_claimed_gpu();
bool passed_gpu_memory();

void count_staged_call();
// One that has been counted as staged has gone direct.
void recount_as_direct();
void count_staged_bytes(std::int64_t bytes);
// Records the first of each call and kind at once: MPI may kill the process over it without a word.
void count_native_call(const Call& call, device::MemoryKind kind);

namespace detail {
inline constinit std::atomic<bool> used_gpu{false};
}

inline bool has_used_gpu() { return detail::used_gpu.load(std::memory_order_relaxed); }
inline void note_gpu_use() { detail::used_gpu.store(true, std::memory_order_relaxed); }
// Programs often release their context before MPI_Finalize.
inline void check_thread_for_gpu_use() {
  if (!has_used_gpu() && device::thread_has_context()) note_gpu_use();
}
void check_process_for_gpu_use();

// Writes what has been counted, once. It is also called as the process exits.
void summarise();

}  // namespace mpimedic::guard::activity
