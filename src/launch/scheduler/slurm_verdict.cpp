#include "launch/scheduler/slurm_verdict.hpp"

#include <fmt/core.h>

#include <array>

#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

struct Verdict {
  std::string_view state;
  std::string_view cause;
  std::string_view summary;
};

constexpr std::array verdicts{
    Verdict{"OUT_OF_MEMORY", "out-of-memory",
            "Slurm saw the kernel kill a process of the job for its memory use"},
    Verdict{"TIMEOUT", "time-limit", "Slurm ended the job at its time limit"},
    Verdict{"DEADLINE", "time-limit", "Slurm ended the job at its --deadline"},
    Verdict{"CANCELLED", "killed", "the job was cancelled"},
    Verdict{"PREEMPTED", "killed", "Slurm gave the job's nodes to a job of higher priority"},
    Verdict{"NODE_FAIL", "node-failure", "Slurm ended the job because one of its nodes failed"},
    Verdict{"BOOT_FAIL", "node-failure", "Slurm ended the job because one of its nodes did not start"},
};

bool is_guess_at_ending(const diagnose::Finding& finding) {
  return finding.confidence == diagnose::Confidence::possible &&
         is_listed(finding.cause, "time-limit killed out-of-memory");
}

diagnose::Finding finding_of(const Verdict& verdict, const SlurmJob& job, const diagnose::Rules& rules,
                             const diagnose::Setup& setup) {
  diagnose::Finding finding{std::string(verdict.cause),         diagnose::Confidence::certain,
                            std::string(verdict.summary),       {},
                            {{job.source, 0, state_text(job)}}, {}};
  if (verdict.state == "CANCELLED" && !job.cancelled_by.empty())
    finding.summary += " by the user with id " + job.cancelled_by;
  // The rules' fixes for a kill are ways to find its sender.
  if (verdict.cause != "killed") finding.fixes = rules.fixes(verdict.cause, setup);
  return finding;
}

// A fault that the output proves, such as a deadlock, is why the job was still there to be ended.
void insert_verdict(diagnose::Finding verdict, std::vector<diagnose::Finding>& findings) {
  const auto same = std::ranges::find(findings, verdict.cause, &diagnose::Finding::cause);
  if (same != findings.end()) {
    verdict.evidence.insert(verdict.evidence.end(), same->evidence.begin(), same->evidence.end());
    verdict.harmless = same->harmless;
    if (same->confidence != diagnose::Confidence::possible) verdict.ranks = same->ranks;
    findings.erase(same);
  }
  std::erase_if(findings, is_guess_at_ending);
  const auto place = std::ranges::find_if(findings, [&](const diagnose::Finding& finding) {
    return verdict.cause == "out-of-memory" || finding.confidence != diagnose::Confidence::certain;
  });
  findings.insert(place, std::move(verdict));
}

}  // namespace

std::string state_text(const SlurmJob& job) {
  std::string text = fmt::format("job {}: {}", job.id, job.state);
  if (has_ended_badly(job) && !job.exit_code.empty()) text += ", exit code " + job.exit_code;
  if (!job.elapsed.empty()) text += ", after " + job.elapsed;
  if (!job.elapsed.empty() && contains(job.limit, ":")) text += " of " + job.limit;
  if (!job.step_out_of_memory.empty())
    text += fmt::format("; step {}: OUT_OF_MEMORY", job.step_out_of_memory);
  return text;
}

bool has_ended_badly(const SlurmJob& job) {
  return job.state == "FAILED" || std::ranges::find(verdicts, job.state, &Verdict::state) != verdicts.end();
}

void apply_verdict(const SlurmJob& job, const diagnose::Rules& rules, diagnose::Diagnosis& diagnosis) {
  for (const Verdict& verdict : verdicts) {
    if (verdict.state == job.state || (verdict.state == "OUT_OF_MEMORY" && !job.step_out_of_memory.empty())) {
      insert_verdict(finding_of(verdict, job, rules, diagnosis.setup), diagnosis.findings);
    }
  }
  // Slurm does not see every kill for memory, but it knows its own clock.
  if (job.state == "FAILED" || job.state == "COMPLETED") {
    std::erase_if(diagnosis.findings, [](const diagnose::Finding& finding) {
      return is_guess_at_ending(finding) && finding.cause == "time-limit";
    });
  }
}

}  // namespace mpimedic::launch
