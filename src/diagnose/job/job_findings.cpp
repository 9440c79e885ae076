#include "diagnose/job/job_findings.hpp"

#include <fmt/core.h>

#include "diagnose/job/job_summary.hpp"
#include "record/format.hpp"

namespace mpimedic::diagnose {

bool stops_at_start(std::string_view cause) {
  return cause == record::cause::launcher_mismatch || cause == record::cause::mixed_libraries;
}

std::string library_text(const JobFacts& facts) {
  if (!facts.library.empty()) return facts.library;
  const std::string& text =
      facts.errors.empty() ? facts.foreign_launcher : facts.errors.front().messages.front().text;
  const std::size_t at = text.find("library /");
  return at != std::string::npos ? text.substr(at, text.find(' ', text.find('/', at)) - at) : "";
}

std::vector<Finding> error_findings(const JobFacts& facts) {
  std::vector<Finding> findings;
  for (const MessageGroup& group : facts.errors) {
    Finding& finding = findings.emplace_back();
    finding.cause = group.cause;
    // A GPU that has broken gives the same codes.
    finding.confidence =
        group.cause == record::cause::gpu_memory_fault ? Confidence::likely : Confidence::certain;
    finding.summary = group.messages.front().text;
    finding.ranks = group.ranks;
    for (const Message& message : group.messages) {
      finding.evidence.push_back({{}, 0, attributed_text(message)});
    }
  }
  return findings;
}

std::optional<Finding> unused_gpu_finding(const JobFacts& facts) {
  if (facts.gpu_used) return std::nullopt;

  Finding finding;
  finding.cause = cause::gpu_not_used;
  finding.ranks = facts.reporting_ranks;
  const std::string summary = summary_text(facts, record::GpuMode::stage);
  finding.evidence.push_back(
      {{},
       0,
       summary.empty() ? "no GPU buffer was passed to MPI on " + facts.reporting_ranks.phrase() : summary});
  const std::uint64_t silent = facts.unfinished + facts.unseen;
  if (facts.attached == facts.unfinished) {
    finding.confidence = Confidence::possible;
    finding.summary =
        "a GPU was required, but no process reported using one, and no MPI rank reported at all";
    finding.fixes.push_back({"if it does use a GPU, check that it links MPI dynamically (ldd PROGRAM)"});
  } else if (silent > 0) {
    finding.confidence = Confidence::likely;
    finding.summary =
        fmt::format("a GPU was required, but no rank that reported had used one ({} did not report)", silent);
  } else if (!facts.initialised_gpus.empty()) {
    // A context can come and go between two MPI calls.
    finding.confidence = Confidence::likely;
    const std::optional<record::GpuVendor> vendor = facts.initialised_gpus.only();
    finding.summary = fmt::format(
        "a GPU was required, and {} was initialised, but no rank had a context or a GPU buffer at an MPI "
        "call",
        vendor ? record::runtime_of(*vendor) : "a GPU runtime");
  } else {
    finding.confidence = Confidence::certain;
    finding.summary = "a GPU was required, but no rank had a GPU context or a GPU buffer";
  }
  return finding;
}

}  // namespace mpimedic::diagnose
