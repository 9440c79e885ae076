#include "diagnose/job/job_diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <functional>

#include "diagnose/causes.hpp"
#include "diagnose/job/giving_up.hpp"
#include "diagnose/job/job_findings.hpp"
#include "diagnose/job/mpi_error.hpp"
#include "diagnose/wording.hpp"
#include "record/format.hpp"

namespace mpimedic::diagnose {
namespace {

using Findings = std::vector<Finding>;
using enum Confidence;

bool is_about_gpu_buffer(const Finding& finding) {
  return finding.cause == cause::gpu_buffer_host_mpi || finding.cause == cause::ucx_no_gpu_transport ||
         finding.cause == cause::gpu_support_disabled || finding.cause == cause::gpu_unsupported_operation;
}

bool has_bad_address(const Evidence& line) {
  return std::ranges::any_of(std::array{"Bad address", "errno = 14", "errno 14"},
                             [&](const char* words) { return line.text.find(words) != std::string::npos; });
}

bool shows_failed_access(const Finding& finding) {
  return (is_about_gpu_buffer(finding) && finding.is_confident()) ||
         std::ranges::any_of(finding.evidence, has_bad_address);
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
    if (finding.is_confident() || (first && time == first->time)) findings.push_back(std::move(finding));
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
      !from_output.empty() && from_output.front().is_confident() && !is_about_gpu_buffer(from_output.front());

  const std::string deed = fmt::format("MPI failed after {} had passed it {} memory in {}",
                                       facts.native_ranks.phrase(), memory->first, *memory->second.begin());
  if (is_doubtful) {
    return new_finding(facts.mpi_claims_gpu() ? cause::gpu_unsupported_operation : cause::gpu_buffer_host_mpi,
                       possible, deed + ", though the CPU can read that kind of memory", facts.native_ranks);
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

void add_waiting(const JobFacts& facts, const HangFacts& hang, const JobEnd& end, bool a_rank_failed,
                 const SiteLookup& look_up, Findings& findings) {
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
    findings.push_back(with_last_words(*finding, hang, facts, look_up));
    if (findings.back().is_confident()) return;
  }
  if (!matters || !from_outside || (hang.positions.empty() && hang.world_size == 0) ||
      (end.told != 0 && end.told != SIGTERM))
    return;
  Finding limit = new_finding(
      cause::time_limit, possible,
      fmt::format(
          "SIGTERM ended the job from outside, as a time limit or a cancellation does{}",
          finding || hang.positions.empty() || std::ssize(hang.positions) < hang.world_size
              ? ""
              : ". No rank had waited in MPI for more than a second, so there is no sign of a hang there"));
  if (!finding) limit.evidence = position_evidence(hang, look_up);
  findings.push_back(std::move(limit));
}

// For the same crash, as the output tells it.
void take_place_from(const Finding& crash, Finding& finding) {
  finding.stacks = crash.stacks;
  finding.evidence.insert(finding.evidence.begin(), {{}, 0, stack_text(crash.stacks.front().frames)});
  if (finding.ranks.empty()) finding.ranks = crash.ranks;
  const Frame* frame = program_frame(crash.stacks.front().frames);
  if (frame != nullptr && frame->interpreted) finding.summary += ", called at " + frame->text();
}

// The output knows why a program gave up, such as a full disk, where the crash shows only that it did.
void merge(Findings from_output, Findings& findings) {
  const bool have_live = !findings.empty();
  if (have_live && !from_output.empty() && findings.front().cause != cause::application_bug)
    findings.front().harmless = from_output.front().harmless;
  if (have_live && findings.front().is_confident() && findings.front().cause != cause::application_bug)
    return;

  auto place = findings.begin();
  for (Finding& finding : from_output) {
    for (Evidence& line : finding.evidence) line.line = 0;
    const auto same = std::ranges::find(findings, finding.cause, &Finding::cause);
    // A GPU's runtime aborts over such a fault, so the abort itself is no better a guess.
    const bool explains_abort = have_live && finding.cause == record::cause::gpu_memory_fault &&
                                findings.front().cause == cause::application_bug &&
                                !findings.front().is_confident();
    if (have_live && !explains_abort &&
        (!finding.is_confident() || (same != findings.end() && same->confidence <= finding.confidence)))
      continue;
    // The handler has seen the stack, and the output only a picture of it.
    if (have_live && findings.front().cause == cause::application_bug && findings.front().is_confident() &&
        (finding.cause == cause::stack_overflow || finding.cause == cause::illegal_instruction ||
         finding.cause == cause::shm_too_small)) {
      continue;
    }
    if (same != findings.end() && same >= place && !same->stacks.empty()) {
      take_place_from(*same, finding);
      const auto index = place - findings.begin();
      findings.erase(same);
      place = findings.begin() + index;
    }
    place = std::next(findings.insert(place, std::move(finding)));
  }
  if (place == findings.begin()) return;
  for (; place != findings.end(); ++place) place->confidence = possible;
}

std::optional<Finding> failed_start_finding(const JobFacts& facts, const Findings& from_output) {
  if (facts.foreign_launcher.empty() || facts.attached > 0) return std::nullopt;
  const bool output_objects = !from_output.empty() && from_output.front().is_confident() &&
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
  if (first && first->kind == Kind::left_early) {
    // Fortran's STOP leaves with status 0, also after an error.
    const std::optional<Finding> quoted = quoted_finding(facts.deaths, *first);
    return quoted && quoted->is_confident() ? std::nullopt
                                            : std::optional(left_early_finding(facts.deaths, first->rank));
  }
  const bool mpi_aborted = !weak.empty() && weak.front().cause == cause::mpi_internal_error;
  const bool mpi_gave_up =
      first ? first->kind == Kind::unexplained || first->kind == Kind::mpi_error || mpi_aborted
            : end.told == 0 && !end.killed_for_hang;
  return mpi_gave_up ? unstaged_buffer_finding(facts, from_output) : std::nullopt;
}

// The guard's own account of the first failure. It replaces what a crash that only follows from it seems to
// be.
void add_observed(Finding observed, const FirstFailure& first, Findings& findings) {
  const auto crash =
      std::ranges::find_if(findings, [&](const Finding& one) { return one.ranks.contains(first.rank); });
  if (first.kind != FirstFailure::Kind::crash || crash == findings.end()) {
    if (observed.is_confident()) std::erase_if(findings, std::not_fn(&Finding::is_confident));
    findings.insert(findings.begin(), std::move(observed));
    return;
  }
  if (crash->cause != cause::application_bug && crash->cause != record::cause::usage && crash->is_confident())
    return;
  if (!observed.is_confident() && crash->is_confident()) return findings.push_back(std::move(observed));
  observed.ranks = crash->ranks;
  observed.stacks = crash->stacks;
  observed.evidence.push_back({{}, 0, "then " + crash->summary});
  std::ranges::copy(crash->evidence, std::back_inserter(observed.evidence));
  *crash = std::move(observed);
}

// What the rules know of the message says more than a quotation. Their guess that the program has a bug says
// less.
void add_quoted(std::optional<Finding> quoted, Findings& findings) {
  if (!quoted) return;
  std::erase_if(findings, [](const Finding& one) {
    return one.cause == cause::application_bug && !one.is_confident();
  });
  if (quoted->is_confident() || std::ranges::none_of(findings, &Finding::is_confident))
    findings.push_back(std::move(*quoted));
}

// The call and the limit, for a cause that only the rules have found.
void add_circumstances(const LastWords& words, const SiteLookup& look_up, Findings& findings) {
  if (findings.empty() && words.error.is_fatal()) {
    findings.push_back(
        new_finding(cause::mpi_internal_error, possible, mpi_error_text(words.error, look_up)));
    for (const std::string& line : words.error.message) findings.back().evidence.push_back({{}, 0, line});
  } else if (!findings.empty() && !words.error.call.empty()) {
    findings.front().evidence.insert(findings.front().evidence.begin(),
                                     {{}, 0, mpi_error_text(words.error, look_up)});
  }
  if (findings.empty()) return;
  Finding& best = findings.front();
  if (best.ranks.empty()) best.ranks.insert(words.rank);
  if (best.cause == cause::out_of_memory && words.memory.limit != 0)
    best.summary += ", and the rank's limit is " + limit_text(words.memory);
}

// A reader would take a finding about another rank for a contradiction.
void explain_other_rank(FirstFailure& first, Finding& best) {
  if (first.rank < 0 || best.ranks.empty() || best.ranks.contains(first.rank)) return;
  const char* why = best.cause == cause::program_gave_up ? "that is where the reason was written"
                    : is_about_gpu_buffer(best)          ? "a GPU buffer there can break the call of its peer"
                    : best.cause == cause::out_of_memory || best.cause == cause::killed
                        ? "other ranks can fail before the kill is known"
                        : "the evidence of the cause is from there";
  const std::string text = fmt::format("the finding names {}, since {}", best.ranks.phrase(), why);
  first.text += "; " + text;
  best.evidence.push_back({{}, 0, fmt::format("rank {} failed first; {}", first.rank, text)});
}

void offer_staging(const JobFacts& facts, Finding& finding) {
  if (is_about_gpu_buffer(finding) && facts.gpu.native_calls > 0 && !facts.cannot_stage)
    finding.fixes.emplace(finding.fixes.begin())->text =
        "use --gpu=stage, and the guard carries these buffers through host memory";
}

void put_best_first(Findings& findings) {
  std::ranges::stable_partition(findings, &Finding::is_confident);
  if (findings.empty() || !findings.front().is_confident()) return;
  std::erase_if(findings, [](const Finding& finding) { return finding.cause == cause::mpi_internal_error; });
}

}  // namespace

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
  const bool has_last_words = needs_cause && first && !end.killed_for_hang;
  const std::optional<Finding> observed =
      has_last_words ? observed_finding(facts, *first, look_up) : std::nullopt;
  if (observed) add_observed(*observed, *first, findings);
  if (needs_cause && std::ranges::none_of(findings, &Finding::is_confident)) {
    if (auto finding = from_circumstances(facts, end, first, findings, from_output))
      findings.insert(findings.begin(), std::move(*finding));
  }
  add_waiting(facts, hang, end, first && end.told == 0 && !end.killed_for_hang, look_up, findings);
  if (needs_cause && !end.killed_for_hang) merge(std::move(from_output), findings);
  const bool is_observed = observed && observed->is_confident();
  if (has_last_words && !is_observed) add_quoted(quoted_finding(facts.deaths, *first), findings);
  put_best_first(findings);
  const LastWords* words = has_last_words ? last_words_of(facts.deaths, *first) : nullptr;
  if (words != nullptr && (!observed || findings.front().summary != observed->summary))
    add_circumstances(*words, look_up, findings);
  if (first && diagnosis.findings.empty() && !findings.empty()) explain_other_rank(*first, findings.front());
  for (Finding& finding : findings) {
    offer_staging(facts, finding);
    diagnosis.findings.push_back(std::move(finding));
  }
  return diagnosis;
}

}  // namespace mpimedic::diagnose
