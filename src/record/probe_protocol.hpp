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

using Strings = std::vector<std::string>;

// What some ranks do before their task.
struct ForRanks {
  std::string on = "all";  // or ranges such as "0-3,7"
  Strings library{};
  Strings gpu_library{};
  Strings set{};  // NAME=VALUE
  Strings unset{};
  Strings limit{};  // NAME=SOFT
  MPIMEDIC_FIELDS(on, library, gpu_library, set, unset, limit)
};

// To say hello and no more, to run the program up to MPI, or to run cells.
enum class Work : std::uint8_t { hello, scout, cells };
inline constexpr std::array<std::string_view, 3> work_names{"hello", "scout", "cells"};
constexpr const auto& names_of(Work /*tag*/) { return work_names; }

// For the step, and from it for the probe.
struct Task {
  Work work = Work::hello;
  // Time limits.
  std::int64_t start_ms = 0;
  std::int64_t cell_ms = 0;
  std::int64_t gpu_cell_ms = 0;
  std::string cells{};  // see `cells_text`
  std::string right{};  // the cells that earlier launches found right
  // If given, for each cell the nanoseconds from which on it needs no proof, or 0.
  std::vector<std::int64_t> to_beat{};
  std::string directory{};
  std::string hints{};
  bool large_counts = false;
  bool locks = false;               // try them
  bool threads = false;             // MPI_THREAD_MULTIPLE
  bool staged = false;              // under the guard
  std::vector<GpuVendor> vendor{};  // whose GPU to try, in order
  int channel = -1;                 // from the step: the descriptor for the probe's messages
  std::vector<ForRanks> changes{};  // the step passes on only its own rank's
  MPIMEDIC_EVENT("task", work, start_ms, cell_ms, gpu_cell_ms, cells, right, to_beat, directory, hints,
                 large_counts, locks, threads, staged, vendor, channel, changes)

  Strings all(Strings ForRanks::*list) const {
    Strings items;
    for (const ForRanks& change : changes)
      items.insert(items.end(), (change.*list).begin(), (change.*list).end());
    return items;
  }
};

// For the probe: stand in for a program that uses one of these.
struct StandIn {
  Strings library{};
  std::vector<GpuVendor> vendor{};
  MPIMEDIC_EVENT("stand-in", library, vendor)
};

// From the scout.

struct Place {
  std::string program{};
  std::string host{};
  std::string node{};
  // For each implementation.
  Strings mpi{};
  Strings family{};
  bool translator = false;
  bool large_counts = false;
  bool threads = false;
  Strings library{};      // the first MPI, after all that it needs
  Strings gpu_library{};  // the GPU runtimes that are loaded
  Strings launcher{};     // the variables that show one
  Strings variable{};     // NAME=VALUE
  std::string cpus{};     // a 0 or a 1 for each
  Strings limit{};        // NAME=SOFT
  Strings hard_limit{};
  std::optional<std::int64_t> shm_size{};
  std::optional<std::int64_t> shm_free{};
  std::string temporary{};
  int temporary_error = 0;  // an errno
  Strings writable{};       // the temporary directories that are
  std::size_t rdma = 0;
  GpuVendors program_gpus{};  // whose libraries the program alone brings
  GpuVendors mpi_gpus{};      // and its MPI
  GpuVendors gpus_on_node{};
  // From the step: what the program's script has changed.
  Strings set{};
  Strings unset{};
  MPIMEDIC_EVENT("place", program, host, node, mpi, family, translator, large_counts, threads, library,
                 gpu_library, launcher, variable, cpus, limit, hard_limit, shm_size, shm_free, temporary,
                 temporary_error, writable, rdma, program_gpus, mpi_gpus, gpus_on_node, set, unset)

  // Empty if there is none.
  std::string mpi_library() const { return library.empty() ? "" : library.back(); }
  std::string mpi_family() const { return family.empty() ? "" : family.back(); }
};

// The program did not get to MPI. The step says it too.
struct Missed {
  std::string detail{};
  std::string cause{};
  MPIMEDIC_EVENT("missed", detail, cause)
};

// From the probe.

// Before MPI starts.
struct GpuFacts {
  std::optional<GpuVendor> vendor{};  // unless none has a driver
  std::size_t on_node = 0;            // its GPUs there
  std::string problem{};
  int code = 0;  // the driver's
  std::string driver{};
  int visible = 0;
  int device = 0;
  std::string name{};
  std::string bus{};
  MPIMEDIC_EVENT("gpu", vendor, on_node, problem, code, driver, visible, device, name, bus)
};

// Also before.
struct Library {
  std::string version{};
  MPIMEDIC_EVENT("library", version)
};

// MPI has started.
struct Started {
  int size = 0;
  bool large_counts = false;
  int cma = 0;  // an errno
  // Only from rank 0, and for its GPU's vendor.
  std::optional<bool> claims{};
  std::optional<bool> built{};
  bool switched_on = true;
  std::string pml{};
  Strings loaded{};
  MPIMEDIC_EVENT("started", size, large_counts, cma, claims, built, switched_on, pml, loaded)

  bool claims_gpu() const { return claims.value_or(false); }
};

// The CPU can read the rank's device memory.
struct CpuReads {
  MPIMEDIC_EVENT("cpu-reads", )
};

// The MPI has made shared memory.
struct Segment {
  std::string name{};  // for shm_unlink
  MPIMEDIC_EVENT("segment", name)
};

// A sign of life, for the step alone.
struct Beat {
  std::int64_t cell = -1;
  MPIMEDIC_EVENT("beat", cell)
};

struct CellOutcome {
  std::int64_t cell = -1;
  Result result = Result::error;
  std::string detail{};
  std::vector<std::int64_t> nanoseconds{};  // for each size
  bool with_kernel = false;                 // those include a kernel
  bool cut_short = false;                   // the cell has not run all that a profile relies on
  MPIMEDIC_EVENT("outcome", cell, result, detail, nanoseconds, with_kernel, cut_short)
};

// The rank cannot go on. The step says it for a dead probe.
struct Death {
  std::int64_t cell = -1;  // -1 before the first
  Result result = Result::error;
  std::string detail{};
  MPIMEDIC_EVENT("death", cell, result, detail)
};

// The file system's answer to locks, and to 8 MiB of data. Each is an errno.
struct Locks {
  int fcntl = 0;
  int flock = 0;
  int write = 0;
  MPIMEDIC_EVENT("locks", fcntl, flock, write)
};

struct Done {
  MPIMEDIC_EVENT("done", )
};

// From the step.

// It runs.
struct Hello {
  MPIMEDIC_EVENT("hello", )
};

// It cannot make the directory for the probe's files.
struct NoDirectory {
  std::string detail{};
  MPIMEDIC_EVENT("no-directory", detail)
};

// CUDA_ERROR_STUB_LIBRARY, _INSUFFICIENT_DRIVER, _SYSTEM_DRIVER_MISMATCH and _COMPAT_NOT_SUPPORTED_ON_DEVICE.
// A stub is what a node without a GPU often has. The other runtimes have one code for all reasons.
inline bool is_driver_mismatch(const GpuFacts& gpu) {
  const int code = gpu.vendor == GpuVendor::nvidia ? gpu.code : 0;
  return (code == 34 && gpu.on_node > 0) || code == 35 || code == 803 || code == 804;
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
