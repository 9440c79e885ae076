// What a test's step leaves in the test's folder. All but the output are lines of record/format.hpp.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/process/job_process.hpp"
#include "launch/watch/fold.hpp"
#include "suite/results.hpp"

namespace mpimedic::suite {

inline constexpr const char* step_run_id = "test";
inline constexpr const char* settings_file = "settings";
inline constexpr const char* steps_folder = "steps";

struct StepEnd {
  launch::Ending ending;
  int told = 0;  // the signal from outside that asked the test to end
};

// Of the last attempt, but for `attempts`.
struct StepFacts {
  bool started = false;
  std::optional<StepEnd> end;    // nothing if the step was killed
  std::vector<double> attempts;  // the seconds of each under ctest's --repeat
  launch::Fold fold;
  std::vector<GpuSite> sites;  // not looked up yet
  std::string failed_output;
};

// Writing is best effort: a full disk must not change a verdict.
class StepFiles {
 public:
  StepFiles(const std::filesystem::path& ctest_folder, std::string_view number);

  void begin() const;
  void end(const StepEnd& end, double seconds, std::string_view failed_output) const;

  // For record::variable::record_file.
  std::string record_file() const { return folder_ / "records"; }
  void add_record(const launch::RankRecord& record) const;
  void add_note(std::string_view text) const;

  StepFacts read() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace mpimedic::suite
