// Findings for programs: the JSON report.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"

namespace mpimedic::diagnose {

struct GpuCounters {
  std::uint64_t staged_calls = 0;
  std::uint64_t staged_bytes = 0;
  std::uint64_t native_calls = 0;
  std::uint64_t direct_calls = 0;  // not among the staged ones

  // Some ranks have not told theirs, so these are lower bounds.
  bool is_incomplete = false;
  bool may_have_copied = true;  // by the mode

  std::uint64_t copied_calls() const { return staged_calls + direct_calls; }
};

// One failed launch of a job that has several.
struct LaunchReport {
  int number = 0;
  std::string program{};
  std::string summary{};  // "rank 1 got SIGSEGV"
  bool outlived = false;  // it is not taken for the cause of the job's end
  std::optional<int> first_failed_rank{};
  std::vector<Finding> findings{};
};

// For those who are sent the report.
struct JobDescription {
  using Values = std::map<std::string, std::string, std::less<>>;

  std::vector<std::string> command{};
  int exit_status = 0;  // as a shell gives it
  std::string mpi{}, launcher{}, scheduler{};
  std::uint64_t ranks = 0, nodes = 0;
  Values limits{};
  Values binding{};  // the CPUs of ranks such as "0-3"
  std::vector<std::string> modules{};
  Values variables{};
  std::vector<std::string> summary{};  // its lines
};

// In seconds. The last two are means over the ranks, and unknown if none has told.
struct JobTimes {
  double wall = 0;
  std::optional<double> mpi{}, staging{};
};

struct Report {
  std::vector<Finding> findings{};
  GpuCounters gpu{};
  // The rest is from `run` and `exec`.
  std::optional<int> first_failed_rank{};
  std::vector<LaunchReport> failed_launches{};
  std::vector<Finding> advice{};
  std::optional<JobDescription> job{};
  JobTimes time{};
  std::optional<FirstError> first_error{};  // from `explain`
};

// Bytes that are not UTF-8 become U+FFFD.
std::string report_json(const Report& report);

// Of any command and release: the findings, the advice and the job. Nothing if the text is no report. Throws
// a std::runtime_error for one that is damaged, or too new.
std::optional<Report> read_report(std::string_view text);

// Of `inspect`. The stacks and the summary count where there is no finding.
std::string inspection_json(const std::vector<Finding>& findings, const std::vector<Stack>& stacks,
                            const std::string& summary, const std::vector<std::string>& notes);

}  // namespace mpimedic::diagnose
