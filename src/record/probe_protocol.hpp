// The messages between `check`, its step in each rank, the scout and the probe. See record/message.hpp.
#pragma once

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <span>

#include "record/cells.hpp"
#include "record/codec.hpp"
#include "record/message.hpp"

namespace mpimedic::record::probe {

// The scout finds its step at the abstract socket of this name, and the step's own child by its process id.
inline constexpr const char* scout_socket_variable = "MPIMEDIC_SCOUT_SOCKET";
inline constexpr const char* scout_child_variable = "MPIMEDIC_SCOUT_CHILD";

// The step wraps each message in records of this event.
struct Piece {
  bool last = false;
  std::string_view text{};  // the piece, and a $
  MPIMEDIC_EVENT("check", last, text)
};

// Tasks for the step, and from it for the probe.

// Run the program up to MPI. Keys: start_ms (the time limit).
inline constexpr std::string_view scout_task = "scout";
// Run cells. Keys: cells, start_ms, cell_ms, gpu_cell_ms, directory, hints, large_counts, locks (1 to try
// them), threads (1 for MPI_THREAD_MULTIPLE), staged (1 under the guard), right (the cells that earlier
// launches found right), to_beat (if given, for each cell the nanoseconds from which on it needs no proof, or
// 0), vendor (for each whose GPU to try, in order), and for the ranks that the last `on` names, or for all:
// library, gpu_library, set (NAME=VALUE), unset, limit (NAME=SOFT). The step adds channel, the descriptor for
// the probe's messages.
inline constexpr std::string_view cells_task = "cells";
// Stand in for a program that uses an MPI. Keys: library and vendor, for each candidate.
inline constexpr std::string_view stand_in_task = "stand-in";

// From the scout.

// Keys: program, mpi and family (for each implementation), translator, large_counts, launcher (for each
// variable that shows one), library (the first MPI, after all that it needs), threads, variable (NAME=VALUE),
// host, node, cpus, limit (NAME=SOFT), hard_limit, shm_size, shm_free, temporary, temporary_error (an errno),
// writable (for each temporary directory that is), rdma, gpu_library (for each GPU runtime that is loaded),
// program_gpus and mpi_gpus (the vendors whose libraries the program alone brings, and its MPI), gpus_on_node
// (as vendors). The step adds set and unset, for what the program's script has changed.
inline constexpr std::string_view place = "place";

// From the probe.

// Before MPI starts. Keys: vendor (missing if none has a driver), on_node (its GPUs there), problem, code
// (the driver's), driver, visible, device, name, bus.
inline constexpr std::string_view gpu = "gpu";
// Also before. Keys: version.
inline constexpr std::string_view library = "library";
// MPI has started. Keys: size, large_counts, cma (an errno). From rank 0 also, for its GPU's vendor, claims,
// built, switched_on, pml, loaded.
inline constexpr std::string_view started = "started";
// The CPU can read the rank's device memory.
inline constexpr std::string_view cpu_reads = "cpu-reads";
// The MPI has made shared memory. Keys: name (for shm_unlink).
inline constexpr std::string_view segment = "segment";
// A sign of life, for the step alone. Keys: cell.
inline constexpr std::string_view beat = "beat";
// Keys: cell, result, detail, nanoseconds (for each size), with_kernel (1 if those include a kernel), and
// cut_short (1 if the cell has not run all that a profile relies on).
inline constexpr std::string_view outcome = "outcome";
// The rank cannot go on. Keys: cell (-1 before the first), result, detail. The step says it for a dead probe.
inline constexpr std::string_view death = "death";
// The file system's answer to locks, and to 8 MiB of data. Keys: fcntl, flock, write (each an errno).
inline constexpr std::string_view locks = "locks";
inline constexpr std::string_view done = "done";

// From the step.

// It runs. As a task: do no more than that.
inline constexpr std::string_view hello = "hello";
// It cannot make the directory for the probe's files. Keys: detail.
inline constexpr std::string_view no_directory = "no-directory";
// The program did not get to MPI. Keys: detail, cause.
inline constexpr std::string_view missed = "missed";

// CUDA_ERROR_STUB_LIBRARY, _INSUFFICIENT_DRIVER, _SYSTEM_DRIVER_MISMATCH and _COMPAT_NOT_SUPPORTED_ON_DEVICE.
// A stub is what a node without a GPU often has. The other runtimes have one code for all reasons.
inline bool is_driver_mismatch(const Message& gpu) {
  const std::int64_t code = gpu.text("vendor") == name_of(GpuVendor::nvidia) ? gpu.number("code") : 0;
  return (code == 34 && gpu.number("on_node") > 0) || code == 35 || code == 803 || code == 804;
}

struct LimitName {
  std::string_view name;
  decltype(RLIMIT_STACK) resource;
};
inline constexpr std::array limits{LimitName{"stack", RLIMIT_STACK}, LimitName{"memlock", RLIMIT_MEMLOCK},
                                   LimitName{"nofile", RLIMIT_NOFILE}};
inline constexpr std::int64_t unlimited = -1;

// A cell above the large size has that size alone.
inline std::vector<std::size_t> sizes_of(const Cell& cell) {
  if (cell.bytes > large_bytes) return {cell.bytes};
  const auto* first = size_steps.begin() + (cell.bytes > small_bytes ? step_for(small_bytes) + 1 : 0);
  return {first, size_steps.begin() + step_for(cell.bytes) + 1};
}

inline std::string cells_text(std::span<const Cell> cells) {
  std::string text;
  for (const Cell& cell : cells) {
    text += {static_cast<char>('a' + static_cast<int>(cell.scope)),
             static_cast<char>('a' + static_cast<int>(cell.memory)),
             static_cast<char>('a' + static_cast<int>(cell.operation))};
    text += std::to_string(cell.bytes);
  }
  return text;
}

inline std::vector<Cell> cells_in(std::string_view text) {
  std::vector<Cell> cells;
  for (const char* at = text.data(); text.data() + text.size() - at > 3;) {
    Cell cell{static_cast<Scope>(at[0] - 'a'), static_cast<Memory>(at[1] - 'a'), 0,
              static_cast<Operation>(at[2] - 'a')};
    at = std::from_chars(at + 3, text.data() + text.size(), cell.bytes).ptr;
    cells.push_back(cell);
  }
  return cells;
}

// Abstract, so that it needs no directory and leaves no file.
inline sockaddr_un socket_address(std::string_view name) {
  sockaddr_un address{AF_UNIX, {}};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return address;
}

}  // namespace mpimedic::record::probe
