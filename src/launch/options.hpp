// The options of `run` and `exec`.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "record/settings.hpp"

namespace mpimedic::launch {

// What is not set here is left to each rank's own environment.
struct GuardOptions {
  std::optional<record::GpuMode> gpu;
  std::optional<std::size_t> pinned_limit;
  std::optional<bool> quiet;
  std::optional<bool> no_window_locks{};
};

struct Options {
  GuardOptions guard;
  std::string report;  // empty for none
  bool require_gpu = false;
};

// Where a launcher looks for a program, beside PATH.
struct ProgramSearch {
  std::string before_path;  // directories, with colons between them
  bool then_working_directory = false;
};

// What `run` tells the `exec` that it inserts.
struct Insertion {
  std::string run_id;
  ProgramSearch search;
};

// `run` writes these and the command line parser reads them.
namespace flag {
inline constexpr const char* gpu = "--gpu";
inline constexpr const char* pinned_limit = "--pinned-limit";
inline constexpr const char* no_window_locks = "--no-window-locks";
inline constexpr const char* quiet = "--quiet";
inline constexpr const char* run_id = "--run-id";
inline constexpr const char* search_first = "--search-first";
inline constexpr const char* search_here = "--search-here";
}  // namespace flag

// The guard's own are in record/settings.hpp.
namespace variable {
inline constexpr const char* report = "MPIMEDIC_REPORT";
inline constexpr const char* require_gpu = "MPIMEDIC_REQUIRE_GPU";
}  // namespace variable

}  // namespace mpimedic::launch
