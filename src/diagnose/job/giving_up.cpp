#include "diagnose/job/giving_up.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "diagnose/ascii.hpp"
#include "diagnose/hang/suspects.hpp"
#include "diagnose/hang/wait_graph.hpp"
#include "diagnose/job/mpi_error.hpp"
#include "diagnose/job/stated_reason.hpp"
#include "record/size_text.hpp"

namespace mpimedic::diagnose {
namespace {

using enum Confidence;
using record::Departure;

// Between a rank's last words and the end of its process, or between the failures of two ranks. It allows for
// the clocks of two nodes, and for a slow exit.
constexpr std::uint64_t same_failure_ns = 30'000'000'000;

std::uint64_t time_between(std::uint64_t one, std::uint64_t other) {
  return std::max(one, other) - std::min(one, other);
}

bool is_leaving(const LastWords& words) {
  return words.how && words.how != Departure::stall && words.how != Departure::success;
}

std::optional<StatedReason> reason_of(const LastWords& words) {
  return stated_reason(words.lines, words.time);
}

std::optional<Finding> allocation_finding(const LastWords& words) {
  if (!words.allocation || words.memory.limit == 0) return std::nullopt;
  const FailedAllocation& allocation = *words.allocation;
  const std::optional<StatedReason> reason = reason_of(words);
  const std::string said = reason ? lower_case(reason->text) : "";
  const bool is_confirmed = holds(said, "alloc") || holds(said, "memory");
  // Its own words for that come at once, and may be any.
  const bool is_reaction = allocation.calls == 0 && !allocation.tried_again &&
                           time_between(allocation.time, words.time) <= 50'000'000;
  if (reason && reason->is_sure && !is_confirmed && !is_reaction) return std::nullopt;
  // A block may be used only after the next exchange.
  const bool follows_at_once =
      time_between(allocation.time, words.time) <= 5'000'000'000 && allocation.calls <= 2;
  Finding finding{
      std::string(cause::out_of_memory),
      is_confirmed || (follows_at_once && !allocation.tried_again && (!reason || !reason->is_sure))
          ? likely
          : possible,
      fmt::format("an allocation of {} failed, and the rank's limit is {}",
                  record::size_text(allocation.bytes), limit_text(words.memory)),
      {},
      {},
      {}};
  finding.ranks.insert(words.rank);
  finding.fixes.push_back(
      {fmt::format("raise the limit with `ulimit -{} unlimited` before the launcher starts; if that is "
                   "refused, the scheduler has set it, so ask that for more memory",
                   words.memory.of_data ? 'd' : 'v')});
  return finding;
}

std::optional<Finding> observed_in(const JobFacts& facts, LastWords words, const SiteLookup& look_up) {
  const std::optional<StatedReason> reason = reason_of(words);
  // Below Python, the site of every call is in mpi4py.
  if (reason && !reason->raised_at.empty() && words.error.returned) words.error.site = reason->raised_at;
  std::optional<Finding> best;
  // Of equals the earlier stays: a leak exhausts memory, and a failed allocation leaves a null buffer.
  for (std::optional<Finding>& finding : std::array{leak_finding(words, look_up), allocation_finding(words),
                                                    misuse_finding(facts, words, look_up)}) {
    const bool is_null_buffer = words.error.error == "MPI_ERR_BUFFER" && best && best->confidence != possible;
    if (finding && (!best || (finding->confidence < best->confidence && !is_null_buffer)))
      best = std::move(finding);
  }
  if (best && reason) best->evidence.insert(best->evidence.begin(), {{}, 0, reason->text});
  return best;
}

Finding gave_up_finding(int rank, Confidence confidence, std::string summary) {
  Finding finding = new_finding(cause::program_gave_up, confidence, std::move(summary));
  finding.ranks.insert(rank);
  return finding;
}

Finding quoting(const Deaths& deaths, const LastWords& words, const StatedReason& reason,
                const std::string& deed) {
  const char* lead = !reason.is_sure ? "the program gave up, perhaps over what it had written earlier"
                     : !reason.raised_at.empty() ? "the program ended on an exception"
                                                 : "the program gave up, and wrote";
  Finding finding = gave_up_finding(words.rank, reason.is_sure ? likely : possible,
                                    fmt::format("{}: {}", lead, reason.text));
  finding.evidence.push_back({{}, 0, deed});
  for (const std::string& line : reason.lines) finding.evidence.push_back({{}, 0, line});
  for (const LastWords& other : deaths.last_words) {
    const std::optional<StatedReason> same = is_leaving(other) ? reason_of(other) : std::nullopt;
    if (same && same->text == reason.text) finding.ranks.insert(other.rank);
  }
  return finding;
}

std::string deed_of(const FirstFailure& first) {
  return first.rank >= 0 ? fmt::format("rank {} {}", first.rank, first.deed) : "it " + first.deed;
}

bool is_own_act(const FirstFailure& first, const Deaths& deaths) {
  using Kind = FirstFailure::Kind;
  if (first.kind != Kind::crash) return first.kind == Kind::own_choice || first.kind == Kind::left_early;
  // It has called abort, or let an exception through. A failed assertion is a confident finding of its own.
  const Crash& crash = deaths.crashes.front();
  return crash.signal == SIGABRT && crash.finding.cause == cause::application_bug &&
         crash.finding.confidence == possible;
}

}  // namespace

const LastWords* last_words_of(const Deaths& deaths, const FirstFailure& first) {
  const LastWords* nearest = nullptr;
  for (const LastWords& words : deaths.last_words) {
    if (words.rank != first.rank || (!is_leaving(words) && !words.error.is_fatal())) continue;
    const std::uint64_t apart = time_between(words.heard, first.time);
    if (apart <= same_failure_ns && (nearest == nullptr || apart < time_between(nearest->heard, first.time)))
      nearest = &words;
  }
  return nearest;
}

std::optional<Finding> observed_finding(const JobFacts& facts, const FirstFailure& first,
                                        const SiteLookup& look_up) {
  const LastWords* words = last_words_of(facts.deaths, first);
  return words != nullptr ? observed_in(facts, *words, look_up) : std::nullopt;
}

std::optional<Finding> quoted_finding(const Deaths& deaths, const FirstFailure& first) {
  if (!is_own_act(first, deaths)) return std::nullopt;
  const LastWords* own = last_words_of(deaths, first);
  const bool has_crashed = first.kind == FirstFailure::Kind::crash;
  const std::string deed = has_crashed ? deaths.crashes.front().finding.summary : deed_of(first);
  const std::optional<StatedReason> reason = own != nullptr ? reason_of(*own) : std::nullopt;
  if (reason && reason->is_sure) return quoting(deaths, *own, *reason, deed);

  // All ranks may give up together, while only one of them says why.
  std::optional<Finding> by_other;
  for (const LastWords& words : deaths.last_words) {
    if (&words == own || !is_leaving(words) || time_between(words.heard, first.time) > same_failure_ns)
      continue;
    const std::optional<StatedReason> other = reason_of(words);
    if (other && other->is_sure) return quoting(deaths, words, *other, deed);
    if (other && !reason && !by_other) by_other = quoting(deaths, words, *other, deed);
  }
  if (has_crashed) return std::nullopt;
  if (reason) return quoting(deaths, *own, *reason, deed);
  if (by_other || first.kind == FirstFailure::Kind::left_early) return by_other;

  const std::optional<std::string> line =
      own != nullptr ? last_fresh_line(own->lines, own->time) : std::nullopt;
  if (!line && (own == nullptr || own->how != Departure::abort)) return std::nullopt;
  Finding finding = gave_up_finding(first.rank, possible,
                                    fmt::format("the program {}, and gave no clear reason", first.deed));
  if (line) finding.evidence.push_back({{}, 0, "its last line, which may be unrelated: " + *line});
  return finding;
}

std::string last_words_log(const Deaths& deaths) {
  constexpr std::size_t most_bytes = 1 << 16;
  std::string log;
  for (const LastWords& words : deaths.last_words) {
    if (log.size() > most_bytes) break;
    for (const std::string& line : words.error.message) log += line + '\n';
    const std::optional<StatedReason> reason = is_leaving(words) ? reason_of(words) : std::nullopt;
    if (!reason || !reason->is_sure) continue;
    for (const std::string& line : reason->lines) log += line + '\n';
  }
  return log;
}

std::string limit_text(const record::event::MemoryLimit& memory) {
  return fmt::format("{} (ulimit -{} {})", record::size_text(memory.limit), memory.of_data ? 'd' : 'v',
                     memory.limit >> 10);
}

Finding with_last_words(Finding hang_finding, const HangFacts& hang, const JobFacts& facts,
                        const SiteLookup& look_up) {
  const std::vector<LastWords>& all = facts.deaths.last_words;
  if (all.empty() || hang.several_worlds) return hang_finding;
  const RankSet awaited = awaited_ranks(hang.positions, Matching(hang.positions, hang.world_size));
  std::optional<Evidence> quote;
  for (const LastWords& words : all) {
    const bool is_in_finalize = words.how == Departure::finalize;
    const std::optional<StatedReason> reason = reason_of(words);
    if (!awaited.contains(words.rank) || (!is_in_finalize && words.how != Departure::stall)) continue;
    if (is_in_finalize && reason && reason->is_sure) {
      const std::string deed = fmt::format(
          "rank {} has given up and gone on to MPI_Finalize, while the others wait for it", words.rank);
      Finding finding = quoting(facts.deaths, words, *reason, deed);
      // An error that the guard has returned is no misuse of MPI.
      const bool is_guards_error = std::ranges::any_of(
          facts.errors, [&](const MessageGroup& group) { return group.ranks.contains(words.rank); });
      if (std::optional<Finding> observed = observed_in(facts, words, look_up);
          observed && observed->confidence != possible && !is_guards_error) {
        observed->evidence.push_back({{}, 0, deed});
        finding = std::move(*observed);
      }
      add_suspects(hang, finding.ranks, finding);
      std::ranges::copy(hang_finding.evidence, std::back_inserter(finding.evidence));
      finding.fixes.push_back(
          {!reason->raised_at.empty()
               ? "start Python as `python -m mpi4py SCRIPT`, so that an exception ends the whole job"
               : "call MPI_Abort where one rank gives up, so that the whole job ends"});
      return finding;
    }
    const std::optional<std::string> line = reason ? reason->text : last_fresh_line(words.lines, words.time);
    if (line && !quote)
      quote = {{}, 0, fmt::format("rank {} had written, which may be unrelated: {}", words.rank, *line)};
  }
  if (quote) hang_finding.evidence.insert(hang_finding.evidence.begin(), *quote);
  return hang_finding;
}

}  // namespace mpimedic::diagnose
