#include "launch/watch/closing_lines.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/job/job_findings.hpp"
#include "diagnose/job/job_summary.hpp"
#include "launch/system/failure.hpp"

namespace mpimedic::launch {

std::string own_lines(const std::vector<std::string>& texts) {
  std::string lines;
  for (const std::string& text : texts) lines += own_line(text);
  return lines;
}

std::string history_lines(const Outcome& outcome, const GuardOptions& options) {
  return options.quiet.value_or(false) ? "" : own_lines(outcome.history);
}

std::string launch_line(const diagnose::LaunchReport& launch, int launches) {
  return own_line(fmt::format("launch {} of {} ({}) failed{}: {}", launch.number, launches, launch.program,
                              launch.outlived ? ", and the job went on" : "", launch.summary));
}

std::vector<std::string> summary_texts(const diagnose::JobFacts& facts, const JobPlan& plan,
                                       record::GpuMode mode, const std::string& usage, bool has_failed) {
  std::vector<std::string> texts{
      usage,
      plan.errors_diverted_by.empty() || facts.attached > 0
          ? diagnose::summary_text(facts, mode, has_failed)
          : fmt::format("there is no summary, since no rank that started MPI has reached `run`. Such a rank "
                        "writes its messages to its own standard error, which '{}' sends elsewhere",
                        plan.errors_diverted_by)};
  std::erase(texts, "");
  return texts;
}

std::string diagnosis_lines(diagnose::JobDiagnosis diagnosis, const diagnose::JobFacts& facts,
                            const WatchedEnd& end, const GuardOptions& options, Adviser& adviser) {
  std::erase_if(diagnosis.findings, [&](const diagnose::Finding& finding) {
    if (diagnose::stops_at_start(finding.cause)) return false;
    return finding.summary == end.last_shown || std::ranges::any_of(facts.errors, [&](const auto& group) {
             return group.messages.front().text == finding.summary;
           });
  });
  for (diagnose::Finding& finding : diagnosis.findings) {
    std::erase_if(finding.evidence,
                  [&](const diagnose::Evidence& line) { return line.text.ends_with(finding.summary); });
  }
  const auto& first = diagnosis.first_failure;
  const bool tell_first = first && first->rank >= 0 && facts.attached + facts.unseen > 1 &&
                          facts.errors.empty() && !end.circumstances.killed_for_hang &&
                          !options.quiet.value_or(false);
  return (tell_first ? own_line(first->text) : "") + adviser.text_of(diagnosis.findings);
}

}  // namespace mpimedic::launch
