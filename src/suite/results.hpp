// What became of each test in each mode. All text is valid UTF-8 that XML can hold.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/report.hpp"
#include "suite/modes/mode.hpp"

namespace mpimedic::suite {

// ctest counts `not_run` as a failure, and `skipped`, which includes disabled, as none.
enum class Verdict { passed, failed, timed_out, not_run, skipped };
inline constexpr std::array<std::string_view, 5> verdict_names{"passed", "failed", "timeout", "not run",
                                                               "skipped"};

constexpr std::string_view name_of(Verdict verdict) {
  return verdict_names[static_cast<std::size_t>(verdict)];
}
constexpr bool is_failure(Verdict verdict) {
  return verdict != Verdict::passed && verdict != Verdict::skipped;
}

// The ids of the causes that only a suite has.
namespace cause {
inline constexpr std::string_view test_failed = "test-failed";
inline constexpr std::string_view test_not_run = "test-not-run";
inline constexpr std::string_view gpu_buffer_in_host_mode = "gpu-buffer-in-host-mode";
}  // namespace cause

inline constexpr std::string_view staging_fix =
    "use the mode staged, in which the guard carries these buffers through host memory";

// A place in the program that passed GPU memory to MPI.
struct GpuSite {
  std::string site;
  std::string call;
  std::string memory;

  auto operator<=>(const GpuSite&) const = default;
};

struct TestResult {
  std::size_t number = 0;  // in the whole suite, from 1
  std::string name;
  std::string directory;          // from the top of the build: "." or "./solver"
  std::size_t occurrence = 1;     // among the tests of that name there
  std::string awaited_program{};  // if it was missing as ctest started

  Verdict verdict = Verdict::not_run;
  std::string reason{};  // ctest's, or ours for a GPU test
  double seconds = 0;
  std::string output{};
  bool had_step = false;
  bool ended_badly = false;  // by its status or a signal, and not only by its output

  std::vector<double> attempts{};
  std::vector<diagnose::Finding> findings{};  // best first; at least one for a failure
  diagnose::GpuCounters gpu{};
  bool used_gpu = false;
  bool failed_by_us = false;  // it passed in ctest, but never started or never used its GPU
  std::vector<GpuSite> sites{};
  std::vector<std::string> notes{};
};

struct ModeResult {
  Mode mode = Mode::host;
  std::string build_name;
  bool complete = false;  // ctest came to its end
  std::vector<TestResult> tests{};
};

}  // namespace mpimedic::suite
