// The options of `run` and `exec`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launch/system/program_search.hpp"
#include "record/settings.hpp"

namespace mpimedic::launch {

// What is not set here is left to each rank's own environment.
struct GuardOptions {
  std::optional<record::GpuMode> gpu;
  std::optional<std::size_t> pinned_limit;
  std::optional<bool> quiet;
  std::optional<bool> no_window_locks{};
  std::optional<std::int64_t> hang_after_ms{};
  std::optional<bool> kill_on_hang{};
  std::optional<bool> fix{};
  std::optional<bool> no_start_checks{};
  std::optional<bool> direct{};
  std::optional<bool> wait_for_gpu{};
  std::optional<bool> verify{};
};

struct Options {
  GuardOptions guard;
  std::string report;  // empty for none
  bool require_gpu = false;
  std::vector<std::string> rules{};  // beside those that the variable names
  bool no_spectrum_gpu = false;
  bool dry_run = false;
};

// What `run` tells the `exec` that it inserts.
struct Insertion {
  std::string run_id;
  std::string launcher;  // its path, or empty
  ProgramSearch search;
  bool errors_elsewhere = false;  // standard error may not lead to `run`
};

struct OptionName {
  const char* flag;
  const char* variable;
};

namespace option {
inline constexpr OptionName gpu{"--gpu", record::variable::gpu_mode};
inline constexpr OptionName pinned_limit{"--pinned-limit", record::variable::pinned_limit};
inline constexpr OptionName direct{"--direct", record::variable::direct};
inline constexpr OptionName wait_for_gpu{"--wait-for-gpu", record::variable::wait_for_gpu};
inline constexpr OptionName no_window_locks{"--no-window-locks", record::variable::no_window_locks};
inline constexpr OptionName quiet{"--quiet", record::variable::quiet};
inline constexpr OptionName hang_after{"--hang-after", record::variable::hang_after};
inline constexpr OptionName kill_on_hang{"--kill-on-hang", record::variable::kill_on_hang};
inline constexpr OptionName verify{"--verify", record::variable::verify};
inline constexpr OptionName fix{"--fix", record::variable::fix};
inline constexpr OptionName no_start_checks{"--no-start-checks", record::variable::no_start_checks};
inline constexpr OptionName report{"--report", "MPIMEDIC_REPORT"};
inline constexpr OptionName require_gpu{"--require-gpu", "MPIMEDIC_REQUIRE_GPU"};
inline constexpr OptionName rules{"--rules", "MPIMEDIC_RULES"};
inline constexpr OptionName no_spectrum_gpu{"--no-spectrum-gpu", "MPIMEDIC_NO_SPECTRUM_GPU"};
inline constexpr OptionName dry_run{"--dry-run", "MPIMEDIC_DRY_RUN"};
}  // namespace option

// Those of an Insertion, which only `run` writes.
namespace flag {
inline constexpr const char* run_id = "--run-id";
inline constexpr const char* errors_elsewhere = "--errors-elsewhere";
inline constexpr const char* launcher = "--launcher";
inline constexpr const char* search_first = "--search-first";
inline constexpr const char* search_here = record::search_here_flag;
inline constexpr const char* installed_as = "--installed-as";  // see installation.hpp
}  // namespace flag

// An option that is set, spelt as both its flag and its variable take it.
struct SpeltOption {
  OptionName name;
  std::string value;
};
std::vector<SpeltOption> spelt_options(const GuardOptions& options);

}  // namespace mpimedic::launch
