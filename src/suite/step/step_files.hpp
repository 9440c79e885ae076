// What a test's step and its guards leave in the test's folder, as lines of record/format.hpp.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "launch/watch/fold.hpp"
#include "suite/results.hpp"

namespace mpimedic::suite {

inline constexpr const char* step_run_id = "test";
inline constexpr const char* settings_file = "settings";
inline constexpr const char* steps_folder = "steps";

// A step's own records.
namespace step_event {
inline constexpr std::string_view told = "told";  // a signal from outside asked the launcher to end
inline constexpr std::string_view unseen =
    "unseen";  // the test has its own `mpimedic run`, which gets the records
}  // namespace step_event

// Of the last attempt, under ctest's --repeat.
struct StepFacts {
  bool started = false;
  bool was_told_to_end = false;
  bool has_unseen_job = false;
  launch::Fold fold;
  std::vector<GpuSite> sites;  // not looked up yet
};

// Writing is best effort: a full disk must not change a verdict.
class StepFiles {
 public:
  StepFiles(const std::filesystem::path& ctest_folder, std::string_view number);

  void begin() const;

  // For record::variable::record_file.
  std::string record_file() const { return folder_ / "records"; }
  void add_record(const launch::RankRecord& record) const;
  void add_event(std::string_view event, std::string_view text = "") const;

  StepFacts read() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace mpimedic::suite
