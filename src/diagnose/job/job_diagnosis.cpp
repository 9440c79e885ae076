#include "diagnose/job/job_diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "diagnose/causes.hpp"
#include "diagnose/job/job_findings.hpp"
#include "diagnose/wording.hpp"
#include "record/format.hpp"

namespace mpimedic::diagnose {
namespace {

using Findings = std::vector<Finding>;
using enum Confidence;

bool is_confident(const Finding& finding) { return finding.confidence != possible; }

bool is_about_gpu_buffer(const Finding& finding) {
  return finding.cause == cause::gpu_buffer_host_mpi || finding.cause == cause::ucx_no_gpu_transport ||
         finding.cause == cause::gpu_support_disabled || finding.cause == cause::gpu_unsupported_operation;
}

bool has_bad_address(const Evidence& line) {
  return std::ranges::any_of(std::array{"Bad address", "errno = 14", "errno 14"},
                             [&](const char* words) { return line.text.find(words) != std::string::npos; });
}

bool shows_failed_access(const Finding& finding) {
  return (is_about_gpu_buffer(finding) && is_confident(finding)) ||
         std::ranges::any_of(finding.evidence, has_bad_address);
}

Finding new_finding(std::string_view id, Confidence confidence, std::string summary, RankSet ranks = {}) {
  return {std::string(id), confidence, std::move(summary), std::move(ranks), {}, {}};
}

// Crashes and kills in the order of time. Once a rank has gone, its peers may die of that in any way.
Findings death_findings(const Deaths& deaths, const JobEnd& end, const std::optional<FirstFailure>& first) {
  std::vector<std::pair<std::uint64_t, Finding>> timed;
  for (const Crash& crash : deaths.crashes) {
    const bool after_another = !deaths.endings.empty() && deaths.endings.front().time < crash.time;
    timed.emplace_back(crash.time, crash.finding);
    if (after_another) timed.back().second.confidence = possible;
  }
  std::optional<std::size_t> for_memory;
  for (const RankEnding& ending : deaths.endings) {
    const bool is_first = first && first->time == ending.time && end.told == 0 && !end.killed_for_hang;
    if (ending.oom.value_or(false) && for_memory) {
      timed[*for_memory].second.ranks.insert(ending.rank);
    } else if (std::optional<Finding> finding =
                   ending.oom.value_or(false) || is_first ? kill_finding(ending) : std::nullopt) {
      if (finding->cause == cause::out_of_memory) for_memory = timed.size();
      timed.emplace_back(ending.time, std::move(*finding));
    }
  }
  std::ranges::stable_sort(timed, {}, [](const auto& entry) { return entry.first; });
  Findings findings;
  for (auto& [time, finding] : timed) {
    if (is_confident(finding) || (first && time == first->time)) findings.push_back(std::move(finding));
  }
  return findings;
}

// The rank that owns the buffer may be killed in silence, while its peer, which failed to read it, aborts.
std::optional<Finding> unstaged_buffer_finding(const JobFacts& facts, const Findings& from_output) {
  const bool managed_matters =
      facts.passed_gpus.has_any(record::GpuVendors::where(record::migrates_by_signal));
  const auto& calls = facts.native_calls_by_memory;
  auto memory = std::ranges::find_if(calls, [&](const auto& entry) {
    return entry.first != "managed" && !facts.readable_memory.contains(entry.first);
  });
  // Memory that the CPU can read seldom troubles an MPI, so any other explanation comes first.
  const bool is_doubtful = memory == calls.end() && std::ranges::none_of(from_output, shows_failed_access);
  if (memory == calls.end()) {
    memory = std::ranges::find_if(
        calls, [&](const auto& entry) { return managed_matters || entry.first != "managed"; });
  }
  if (memory == calls.end() || (is_doubtful && !from_output.empty())) return std::nullopt;
  const auto in_output = std::ranges::find_if(from_output, is_about_gpu_buffer);
  const bool output_agrees = in_output != from_output.end();
  const bool output_objects =
      !from_output.empty() && is_confident(from_output.front()) && !is_about_gpu_buffer(from_output.front());

  const std::string deed = fmt::format("MPI failed after {} had passed it {} memory in {}",
                                       facts.native_ranks.phrase(), memory->first, *memory->second.begin());
  if (is_doubtful) {
    return new_finding(facts.mpi_claims_gpu() ? cause::gpu_unsupported_operation : cause::gpu_buffer_host_mpi,
                       possible, deed + ", though the CPU can read that", facts.native_ranks);
  }
  Finding finding = facts.mpi_claims_gpu()
                        ? new_finding(output_agrees ? in_output->cause : cause::gpu_unsupported_operation,
                                      output_agrees ? std::max(in_output->confidence, likely) : possible,
                                      deed + ", though it claims GPU support")
                        : new_finding(cause::gpu_buffer_host_mpi, output_objects ? possible : likely,
                                      deed + ", which this MPI cannot handle as it is built and set up");
  finding.ranks = facts.native_ranks;
  if (output_agrees) finding.evidence = in_output->evidence;
  return finding;
}

// What a log takes for GPU memory cannot have been, if every rank's guard saw none go to MPI.
void correct_by_guards(const JobFacts& facts, Findings& from_output) {
  if (facts.attached == 0 || facts.unseen > 0 || facts.has_other_gpu || facts.gpu.native_calls > 0) return;
  const auto guess = std::ranges::find_if(from_output, [&](const Finding& finding) {
    return (is_about_gpu_buffer(finding) || finding.cause == record::cause::usage) &&
           std::ranges::any_of(finding.evidence, has_bad_address);
  });
  if (guess != from_output.end()) {
    Finding corrected = new_finding(
        record::cause::usage, likely,
        "the kernel could not copy a message between two ranks, and no GPU buffer reached MPI: the "
        "sender's or the receiver's buffer is invalid, or shorter than its count",
        guess->ranks);
    if (facts.used_gpus.has_any(record::GpuVendor::amd)) {
      corrected.confidence = possible;
      corrected.summary += ", unless it is managed memory, which the guard takes for the host's";
    } else if (facts.used_gpus.has_any(record::GpuVendor::intel)) {
      corrected.confidence = possible;
      corrected.summary += ", unless it is GPU memory that the guard does not see";
    }
    corrected.evidence = guess->evidence;
    std::erase_if(from_output, [](const Finding& finding) { return finding.cause == record::cause::usage; });
    from_output.insert(std::ranges::find_if_not(
                           from_output, [](const Finding& finding) { return finding.confidence == certain; }),
                       std::move(corrected));
  }
  std::erase_if(from_output, is_about_gpu_buffer);
  // A log cannot rule out a foreign launcher or a second MPI behind a rejected argument. The guards have.
  const auto is_rejection = [](const Evidence& line) {
    return line.text.find("MPI_ERR_") != std::string::npos;
  };
  if (facts.attached > 1 && !from_output.empty() && from_output.front().cause == record::cause::usage &&
      std::ranges::any_of(from_output.front().evidence, is_rejection))
    from_output.front().confidence = std::min(from_output.front().confidence, likely);
}

void add_waiting(const HangFacts& hang, const JobEnd& end, bool a_rank_failed, const SiteLookup& look_up,
                 Findings& findings) {
  const bool all_signalled =
      !hang.positions.empty() && std::ssize(hang.positions) >= hang.world_size &&
      std::ranges::all_of(hang.positions, [](const auto& entry) { return entry.second.at_signal(); });
  const bool from_outside = !end.killed_for_hang && (end.told != 0 || all_signalled);
  const bool stalled =
      std::ranges::any_of(hang.positions, [](const auto& entry) { return entry.second.past_hang_limit(); });
  std::optional<Finding> finding = hang_finding(hang, look_up);
  // Ranks that wait for one that has died are no news.
  const bool matters = end.failed && !a_rank_failed && (from_outside || stalled);
  if (finding && (finding->confidence == certain || matters)) {
    findings.push_back(std::move(*finding));
    if (findings.back().confidence == certain) return;
  }
  if (!matters || !from_outside || (hang.positions.empty() && hang.world_size == 0) ||
      (end.told != 0 && end.told != SIGTERM))
    return;
  Finding limit =
      new_finding(cause::time_limit, possible,
                  fmt::format("SIGTERM ended the job from outside, as a time limit or a cancellation does{}",
                              finding || hang.positions.empty()
                                  ? ""
                                  : ". No rank had been waiting in MPI, so it was not hung there"));
  if (!finding) limit.evidence = position_evidence(hang, look_up);
  findings.push_back(std::move(limit));
}

// The output knows why a program gave up, such as a full disk, where the crash shows only that it did.
void merge(Findings from_output, Findings& findings) {
  const bool have_live = !findings.empty();
  if (have_live && !from_output.empty() && findings.front().cause != cause::application_bug)
    findings.front().harmless = from_output.front().harmless;
  if (have_live && is_confident(findings.front()) && findings.front().cause != cause::application_bug) return;

  auto place = findings.begin();
  for (Finding& finding : from_output) {
    for (Evidence& line : finding.evidence) line.line = 0;
    const auto same = std::ranges::find(findings, finding.cause, &Finding::cause);
    if (have_live &&
        (!is_confident(finding) || (same != findings.end() && same->confidence <= finding.confidence)))
      continue;
    // The handler has seen the stack, and the output only a picture of it.
    if (have_live && findings.front().cause == cause::application_bug && is_confident(findings.front()) &&
        (finding.cause == cause::stack_overflow || finding.cause == cause::illegal_instruction ||
         finding.cause == cause::shm_too_small)) {
      continue;
    }
    place = std::next(findings.insert(place, std::move(finding)));
  }
  if (place == findings.begin()) return;
  for (; place != findings.end(); ++place) place->confidence = possible;
}

std::optional<Finding> failed_start_finding(const JobFacts& facts, const Findings& from_output) {
  if (facts.foreign_launcher.empty() || facts.attached > 0) return std::nullopt;
  const bool output_objects = !from_output.empty() && is_confident(from_output.front()) &&
                              from_output.front().cause != record::cause::launcher_mismatch;
  return new_finding(record::cause::launcher_mismatch, output_objects ? possible : likely,
                     "MPI_Init failed under the launcher of another MPI: " + facts.foreign_launcher);
}

// A library's destructor may yet have called MPI_Finalize, and then the job failed for another reason.
Finding left_early_finding(const Deaths& deaths, int rank) {
  const bool alone = deaths.crashes.empty() && std::ranges::count(deaths.endings, 0, &RankEnding::told) == 0;
  Finding finding = new_finding(record::cause::usage, alone ? likely : possible,
                                "a rank exited without MPI_Finalize, and launchers end the job for that");
  finding.ranks.insert(rank);
  finding.fixes.emplace_back().text = "call MPI_Finalize before the rank exits, or MPI_Abort to end the job";
  return finding;
}

// Hydra often exits with 0 after it has killed the other ranks over one that left early.
bool was_cut_short_in_silence(const JobFacts& facts, const std::optional<FirstFailure>& first) {
  return first && first->kind == FirstFailure::Kind::left_early && facts.unfinished > 0;
}

// For a failed job that no death explains with confidence. `weak` are the findings of its deaths.
std::optional<Finding> from_circumstances(const JobFacts& facts, const JobEnd& end,
                                          const std::optional<FirstFailure>& first, const Findings& weak,
                                          const Findings& from_output) {
  using Kind = FirstFailure::Kind;
  if (end.told == 0) {
    if (auto finding = failed_start_finding(facts, from_output)) return finding;
    if (end.memory_kills_rose && !first) {
      return new_finding(
          cause::out_of_memory, likely,
          "the kernel killed a process in the job's cgroup for lack of memory, as the job failed");
    }
  }
  if (first && first->kind == Kind::left_early) return left_early_finding(facts.deaths, first->rank);
  const bool mpi_aborted = !weak.empty() && weak.front().cause == cause::mpi_internal_error;
  const bool mpi_gave_up =
      first ? first->kind == Kind::unexplained || mpi_aborted : end.told == 0 && !end.killed_for_hang;
  return mpi_gave_up ? unstaged_buffer_finding(facts, from_output) : std::nullopt;
}

// These are guesses from a bare signal, which after another failure is the launcher's clean-up.
void drop_guessed_kills(bool a_rank_failed, Findings& from_output) {
  if (!a_rank_failed && std::ranges::none_of(from_output, is_confident)) return;
  std::erase_if(from_output, [](const Finding& finding) {
    return !is_confident(finding) &&
           (finding.cause == cause::out_of_memory || finding.cause == cause::killed);
  });
}

void put_best_first(Findings& findings) {
  std::ranges::stable_partition(findings, is_confident);
  if (findings.empty() || !is_confident(findings.front())) return;
  std::erase_if(findings, [](const Finding& finding) { return finding.cause == cause::mpi_internal_error; });
}

}  // namespace

bool no_rank_has_crashed(const JobFacts& facts) {
  const Deaths& deaths = facts.deaths;
  if (facts.attached == 0 || facts.unseen > 0 || !deaths.crashes.empty() || deaths.has_handled_fault)
    return false;
  // A shell passes on its last command's signal in its status.
  const auto is_fault = [](const RankEnding& ending) {
    const int signal = ending.signal != 0 ? ending.signal : ending.status - 128;
    return std::ranges::count(std::array{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}, signal) > 0;
  };
  const std::optional<Abort>& abort = deaths.first_abort;
  return std::ranges::none_of(deaths.endings, is_fault) &&
         (abort ? abort->call == record::plain_exit || !abort->code.empty() : facts.unfinished == 0);
}

JobDiagnosis diagnose_job(const JobFacts& facts, const HangFacts& hang, const JobEnd& end,
                          Findings from_output, const SiteLookup& look_up) {
  JobDiagnosis diagnosis{error_findings(facts), std::nullopt};
  std::optional<FirstFailure>& first = diagnosis.first_failure;
  first = first_failure(facts, look_up);
  const bool failed = end.failed || was_cut_short_in_silence(facts, first);
  if (!failed && facts.deaths.crashes.empty()) first.reset();
  // After the guard's own error, the rest only tells of that.
  const bool needs_cause = failed && diagnosis.findings.empty();

  Findings findings = death_findings(facts.deaths, end, first);
  if (needs_cause && std::ranges::none_of(findings, is_confident)) {
    if (auto finding = from_circumstances(facts, end, first, findings, from_output))
      findings.insert(findings.begin(), std::move(*finding));
  }
  add_waiting(hang, end, first && end.told == 0 && !end.killed_for_hang, look_up, findings);
  if (needs_cause && !end.killed_for_hang) {
    correct_by_guards(facts, from_output);
    drop_guessed_kills(first.has_value(), from_output);
    merge(std::move(from_output), findings);
  }
  put_best_first(findings);
  for (Finding& finding : findings) {
    if (is_about_gpu_buffer(finding) && facts.gpu.native_calls > 0 && !facts.cannot_stage)
      finding.fixes.emplace(finding.fixes.begin())->text =
          "use --gpu=stage, and the guard carries these buffers through host memory";
    diagnosis.findings.push_back(std::move(finding));
  }
  return diagnosis;
}

}  // namespace mpimedic::diagnose
