#include "diagnose/report_text.hpp"

#include <fmt/ranges.h>

#include <utility>

#include "diagnose/finding_text.hpp"
#include "diagnose/markdown.hpp"
#include "diagnose/printable.hpp"

namespace mpimedic::diagnose {
namespace {

std::string listed_values(const JobDescription::Values& values, std::string_view before,
                          std::string_view between) {
  constexpr std::size_t most = 16;
  std::vector<std::string> items;
  for (const auto& [name, value] : values) {
    if (items.size() < most) items.push_back(fmt::format("{}{}{}{}", before, name, between, value));
  }
  if (values.size() > most) items.push_back(fmt::format("and {} more", values.size() - most));
  return fmt::format("{}", fmt::join(items, "; "));
}

std::string job_lines(const JobDescription& job) {
  std::string lines;
  const auto add = [&lines](std::string_view label, const std::string& text) {
    if (!text.empty()) lines += fmt::format("{:<12}{}\n", label, printable(text, SIZE_MAX));
  };
  add("command:", fmt::format("{}", fmt::join(job.command, " ")));
  add("status:", std::to_string(job.exit_status));
  for (const std::string& line : job.summary) add(&line == job.summary.data() ? "summary:" : "", line);
  add("MPI:", job.mpi);
  add("launcher:", job.launcher);
  add("scheduler:", job.scheduler);
  add("limits:", listed_values(job.limits, "", " is "));
  add("CPUs:", listed_values(job.binding, "ranks ", " on "));
  add("modules:", fmt::format("{}", fmt::join(job.modules, " ")));
  std::string_view label = "variables:";
  for (const auto& [name, value] : job.variables)
    add(std::exchange(label, ""), fmt::format("{}={}", name, value));
  return lines;
}

bool is_clean(const Report& report) { return report.findings.empty() && report.advice.empty(); }

const char* clean_verdict(const Report& report) {
  return report.job && report.job->exit_status != 0 ? "The job failed, and the report names no cause."
                                                    : "The report holds no finding.";
}

}  // namespace

std::string report_text(const Report& report) {
  return (is_clean(report) ? std::string(clean_verdict(report)) + '\n' : "") +
         findings_text(report.findings, "") + advice_text(report.advice, "") +
         (report.job ? '\n' + job_lines(*report.job) : "");
}

std::string report_markdown(const Report& report, std::string_view footer, UserNames users) {
  const MarkdownParts parts{
      report.findings, report.advice, report.job ? job_lines(*report.job) : "",
      (is_clean(report) ? std::string(clean_verdict(report)) + ' ' : "") + std::string(footer)};
  return findings_markdown(parts, std::move(users));
}

}  // namespace mpimedic::diagnose
