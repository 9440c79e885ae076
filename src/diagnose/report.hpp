// Findings for programs: the JSON report.
#pragma once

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

// Bytes that are not UTF-8 become U+FFFD.
std::string report_json(const std::vector<Finding>& findings, const GpuCounters& gpu,
                        std::optional<int> first_failed_rank = std::nullopt,
                        const std::vector<LaunchReport>& failed_launches = {});

// Of `inspect`. The stacks and the summary count where there is no finding.
std::string inspection_json(const std::vector<Finding>& findings, const std::vector<Stack>& stacks,
                            const std::string& summary, const std::vector<std::string>& notes);

}  // namespace mpimedic::diagnose
