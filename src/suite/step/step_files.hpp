// What a test's step and its guards leave in the files steps/NUMBER.HOST, as lines of record/format.hpp. A
// test with nothing to say touches no file, since a folder for each would double what a step costs.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launch/watch/launches.hpp"
#include "suite/results.hpp"

namespace mpimedic::suite {

inline constexpr const char* step_run_id = "test";
inline constexpr const char* settings_file = "settings";
inline constexpr const char* steps_folder = "steps";

// A step's own records.
namespace step_event {
// A signal from outside asked the launcher to end.
struct Told {
  MPIMEDIC_EVENT("told", )
};

// The test's own `mpimedic run` hears no rank.
struct Unseen {
  MPIMEDIC_EVENT("unseen", )
};

struct NotStarted {
  std::string_view text{};  // why
  MPIMEDIC_EVENT("not_started", text)
};
}  // namespace step_event

// Of the last attempt, under ctest's --repeat.
struct StepFacts {
  bool was_told_to_end = false;
  bool has_unseen_job = false;
  std::string start_failure;
  launch::Launches launches;
  std::vector<GpuSite> sites;  // not looked up yet
};

// Writing is best effort: a full disk must not change a verdict.
class StepFiles {
 public:
  StepFiles(const std::filesystem::path& ctest_folder, std::string_view number);

  void forget_last_attempt() const;

  const std::filesystem::path& folder() const { return folder_; }
  // For record::variable::record_file.
  std::string record_file() const { return folder_ / number_; }
  void add_record(const launch::RankRecord& record) const;
  template <class Event>
  void add_event(const Event& event) const {
    append(record::OutputLine(step_run_id, -1, {}, event).view());
  }
  void add_note(std::string_view text) const;

 private:
  void append(std::string_view line) const;

  std::filesystem::path folder_;
  std::string number_;
};

using RecordFiles = std::set<std::filesystem::path>;

// By the test's number.
std::map<std::string, RecordFiles> list_record_files(const std::filesystem::path& ctest_folder);
StepFacts read_step_facts(const RecordFiles& files);

}  // namespace mpimedic::suite
