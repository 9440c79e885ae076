#include "diagnose/job_findings.hpp"

#include <fmt/core.h>

#include <array>

#include "diagnose/job_summary.hpp"
#include "record/format.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr const char* live_source = "<stderr>";

struct KnownFix {
  std::string_view cause;
  const char* text;
};

constexpr std::array known_fixes{
    KnownFix{record::cause::strict,
             "run with --gpu=stage to have GPU buffers staged, or pass a host buffer at that call"},
    KnownFix{record::cause::unsupported,
             "pass a host buffer at that call, or run with --gpu=native on an MPI that supports GPU buffers "
             "in it"},
    KnownFix{record::cause::driver,
             "check the GPU with nvidia-smi, and the program with compute-sanitizer: a kernel that failed "
             "earlier makes later driver calls fail"},
    KnownFix{record::cause::no_memory,
             "give the job more host memory or fewer ranks per node, or keep fewer GPU messages in flight: "
             "each needs a host copy"},
    KnownFix{record::cause::usage, "correct the arguments of that call in the program"},
    KnownFix{cause::program_not_found,
             "give the program's path, and check that it exists on every node of the job"},
    KnownFix{cause::program_not_executable,
             "check that the path names a program for this machine, with execute permission (chmod +x)"},
    KnownFix{cause::gpu_not_used,
             "check that the program was built with CUDA, that its GPU back end is switched on, and that "
             "nvidia-smi -L lists a GPU inside the job"},
};

std::vector<Fix> fixes_for(std::string_view cause) {
  std::vector<Fix> fixes;
  for (const KnownFix& fix : known_fixes) {
    if (fix.cause == cause) fixes.push_back({fix.text});
  }
  return fixes;
}

}  // namespace

std::vector<Finding> error_findings(const JobFacts& facts) {
  std::vector<Finding> findings;
  for (const MessageGroup& group : facts.errors) {
    Finding& finding = findings.emplace_back();
    finding.cause = group.cause;
    finding.confidence = Confidence::certain;
    finding.summary = group.messages.front().text;
    finding.ranks = group.ranks;
    for (const Message& message : group.messages) {
      finding.evidence.push_back({live_source, 0, attributed_text(message)});
    }
    finding.fixes = fixes_for(group.cause);
  }
  return findings;
}

std::optional<Finding> unused_gpu_finding(const JobFacts& facts) {
  if (facts.gpu_used) return std::nullopt;

  Finding finding;
  finding.cause = cause::gpu_not_used;
  finding.ranks = facts.reporting_ranks;
  finding.evidence.push_back({live_source, 0, summary_text(facts, record::GpuMode::stage)});
  finding.fixes = fixes_for(finding.cause);
  const std::uint64_t silent = facts.unfinished + facts.unseen;
  if (facts.attached == facts.unfinished) {
    finding.confidence = Confidence::possible;
    finding.summary =
        "a GPU was required, but no process reported using one, and no MPI rank reported at all";
    finding.fixes.push_back(
        {"if it does use a GPU, check that it links MPI dynamically (ldd PROGRAM) and "
         "that the ranks' standard error is not redirected"});
  } else if (silent > 0) {
    finding.confidence = Confidence::likely;
    finding.summary =
        fmt::format("a GPU was required, but no rank that reported had used one ({} did not report)", silent);
  } else if (facts.driver_initialised) {
    // A context can come and go between two MPI calls.
    finding.confidence = Confidence::likely;
    finding.summary =
        "a GPU was required, and CUDA was initialised, but no rank had a context or a GPU buffer at an MPI "
        "call";
  } else {
    finding.confidence = Confidence::certain;
    finding.summary = "a GPU was required, but no rank had a CUDA context or a GPU buffer";
  }
  return finding;
}

}  // namespace mpimedic::diagnose
