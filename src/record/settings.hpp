// The settings that reach the guard through the environment, and their syntax.
#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace mpimedic::record {

namespace variable {
inline constexpr const char* gpu_mode = "MPIMEDIC_GPU";
inline constexpr const char* pinned_limit = "MPIMEDIC_PINNED_LIMIT";
inline constexpr const char* no_window_locks = "MPIMEDIC_NO_WINDOW_LOCKS";
inline constexpr const char* wait_for_gpu = "MPIMEDIC_WAIT_FOR_GPU";
inline constexpr const char* direct = "MPIMEDIC_DIRECT";
inline constexpr const char* direct_from = "MPIMEDIC_DIRECT_FROM";
inline constexpr const char* shared_gpu_ipc_from = "MPIMEDIC_SHARED_GPU_IPC_FROM";
inline constexpr const char* quiet = "MPIMEDIC_QUIET";
inline constexpr const char* hang_after = "MPIMEDIC_HANG_AFTER";
inline constexpr const char* kill_on_hang = "MPIMEDIC_KILL_ON_HANG";
inline constexpr const char* verify = "MPIMEDIC_VERIFY";
inline constexpr const char* fix = "MPIMEDIC_FIX";
inline constexpr const char* no_start_checks = "MPIMEDIC_NO_START_CHECKS";

inline constexpr const char* profiles = "MPIMEDIC_PROFILES";

// From the module file. It is not `gpu_mode`, which would keep `run` from staging too.
inline constexpr const char* site_gpu_mode = "MPIMEDIC_SITE_GPU";

// From `check` to the guard.
inline constexpr const char* tell_setup = "MPIMEDIC_TELL_SETUP";

// From `run` to the keepers: where it listens, and its key. It must never be put on a command line. Open MPI
// carries only variables with its own prefix to other nodes.
inline constexpr const char* link = "MPIMEDIC_LINK";
inline constexpr const char* link_for_open_mpi = "OMPI_MPIMEDIC_LINK";

// From `exec` to the guard.
inline constexpr const char* run_id = "MPIMEDIC_RUN_ID";
inline constexpr const char* launcher = "MPIMEDIC_LAUNCHER";  // the one on `run`'s command line
// The words that start `exec` as this rank's was started: escaped, with spaces between them. While it is not
// empty, the guard follows the process into the programs that it starts.
inline constexpr const char* exec_step = "MPIMEDIC_EXEC_STEP";
// The name of the nearest keeper's socket, and the device and inode of a stream that leads to `run`.
inline constexpr const char* keeper = "MPIMEDIC_KEEPER";
inline constexpr const char* run_stream = "MPIMEDIC_RUN_STREAM";
inline constexpr const char* fixed_stack_limit = "MPIMEDIC_FIXED_STACK_LIMIT";
inline constexpr const char* thread_stack = "MPIMEDIC_THREAD_STACK";

// From `test` to the guard. Records go to the file RECORD_FILE.HOST, since a test may compare its standard
// error. The other two ask for `site` records, and to withdraw an MPI's GPU switch that would crash it.
inline constexpr const char* record_file = "MPIMEDIC_RECORD_FILE";
inline constexpr const char* call_sites = "MPIMEDIC_CALL_SITES";
inline constexpr const char* try_gpu_switches = "MPIMEDIC_TRY_GPU_SWITCHES";

// Where launchers put the rank. The schedulers come last: a launcher inside a batch job passes the batch
// step's number to all its ranks.
inline constexpr std::array rank{"OMPI_COMM_WORLD_RANK", "PMI_RANK",    "PMI_ID",      "PMIX_RANK",
                                 "JSM_NAMESPACE_RANK",   "PALS_RANKID", "ALPS_APP_PE", "FLUX_TASK_RANK",
                                 "SLURM_PROCID"};
// The same for the rank's number on its node.
inline constexpr std::array local_rank{"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                       "JSM_NAMESPACE_LOCAL_RANK",   "PALS_LOCAL_RANKID",
                                       "FLUX_TASK_LOCAL_ID",         "SLURM_LOCALID"};
}  // namespace variable

// Has `exec` look for its program in the working directory too. The guard gives it for a spawned one.
inline constexpr const char* search_here_flag = "--search-here";

// 0 where no launcher says.
inline int rank_on_node() {
  for (const char* name : variable::local_rank) {
    if (const char* value = std::getenv(name)) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return 0;
}

inline bool is_first_on_node() { return rank_on_node() == 0; }

enum class GpuMode { automatic, stage, native, strict };
inline constexpr std::array<std::string_view, 4> gpu_mode_names{"auto", "stage", "native", "strict"};

inline constexpr std::size_t default_pinned_limit = std::size_t{512} << 20;

constexpr bool stages(GpuMode mode) { return mode == GpuMode::automatic || mode == GpuMode::stage; }

constexpr std::string_view name_of(GpuMode mode) { return gpu_mode_names[static_cast<std::size_t>(mode)]; }

constexpr bool equal_ignoring_case(std::string_view text, std::string_view lower) {
  if (text.size() != lower.size()) return false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool upper = text[i] >= 'A' && text[i] <= 'Z';
    if ((upper ? text[i] - 'A' + 'a' : text[i]) != lower[i]) return false;
  }
  return true;
}

constexpr std::optional<GpuMode> parse_gpu_mode(std::string_view text) {
  for (std::size_t i = 0; i < gpu_mode_names.size(); ++i) {
    if (equal_ignoring_case(text, gpu_mode_names[i])) return static_cast<GpuMode>(i);
  }
  return std::nullopt;
}

constexpr std::optional<bool> parse_switch(std::string_view text) {
  for (const std::string_view on : {"1", "true", "yes", "on"}) {
    if (equal_ignoring_case(text, on)) return true;
  }
  for (const std::string_view off : {"0", "false", "no", "off"}) {
    if (equal_ignoring_case(text, off)) return false;
  }
  return std::nullopt;
}

// Bytes, or a whole number with K, M or G (powers of 1024; KB and KiB mean the same).
inline std::optional<std::size_t> parse_size(std::string_view text) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{}) return std::nullopt;
  const std::string_view unit = text.substr(static_cast<std::size_t>(end - text.data()));
  if (unit.empty()) return number;

  const std::string_view rest = unit.substr(1);
  if (!rest.empty() && !equal_ignoring_case(rest, "b") && !equal_ignoring_case(rest, "ib"))
    return std::nullopt;
  const std::size_t letter = std::string_view("kKmMgG").find(unit.front());
  if (letter == std::string_view::npos) return std::nullopt;
  const std::size_t shift = 10 * (letter / 2 + 1);
  if (number > (SIZE_MAX >> shift)) return std::nullopt;
  return number << shift;
}

// Positive seconds, such as 90 or 0.25, as milliseconds rounded up. At most nine digits before the point.
constexpr std::optional<std::int64_t> parse_seconds(std::string_view text) {
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(whole.size() + (whole.size() < text.size() ? 1 : 0));
  for (const std::string_view digits : {whole, fraction}) {
    if (digits.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  }
  if (whole.size() > 9) return std::nullopt;
  std::int64_t milliseconds = 0;
  for (const char digit : whole) milliseconds = 10 * milliseconds + (digit - '0');
  for (std::size_t i = 0; i < 3; ++i) {
    milliseconds = 10 * milliseconds + (i < fraction.size() ? fraction[i] - '0' : 0);
  }
  if (fraction.find_first_not_of('0', 3) != std::string_view::npos) ++milliseconds;
  return milliseconds > 0 ? std::optional(milliseconds) : std::nullopt;
}

}  // namespace mpimedic::record
