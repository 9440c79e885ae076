#include "diagnose/job/first_failure.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/wording.hpp"
#include "record/format.hpp"

namespace mpimedic::diagnose {

namespace {

using Kind = FirstFailure::Kind;

FirstFailure failure_of(const Abort& abort, const Deaths& deaths, const SiteLookup& look_up) {
  const auto as = [&](Kind kind, std::string text) {
    return FirstFailure{kind, abort.rank, abort.time, std::move(text)};
  };
  if (abort.call == record::plain_exit) {
    const auto ending = std::ranges::find(deaths.endings, abort.rank, &RankEnding::rank);
    if (ending == deaths.endings.end() && !abort.code.empty())
      return as(Kind::own_choice, "exited with status " + abort.code);
    return ending != deaths.endings.end() ? as(Kind::own_choice, ending_text(*ending))
                                          : as(Kind::left_early, "exited without MPI_Finalize");
  }
  const std::string place = abort.site.empty() ? "" : " at " + look_up(abort.site);
  return abort.code.empty()
             ? as(Kind::unexplained, fmt::format("exited inside {}{}", abort.call, place))
             : as(Kind::own_choice, fmt::format("called MPI_Abort with code {}{}", abort.code, place));
}

}  // namespace

std::optional<FirstFailure> first_failure(const JobFacts& facts, const SiteLookup& look_up) {
  const Deaths& deaths = facts.deaths;
  std::optional<FirstFailure> first;
  const auto is_earlier = [&](std::uint64_t time) { return !first || time < first->time; };

  if (!deaths.crashes.empty()) {
    const Crash& crash = deaths.crashes.front();
    first = {Kind::crash, crash.rank, crash.time, "got " + signal_name(crash.signal)};
  }
  for (const LastWords& words : deaths.last_words) {
    const MpiError& error = words.error;
    if (!error.is_fatal() || !is_earlier(error.time)) continue;
    first = {Kind::mpi_error, words.rank, error.time,
             fmt::format("got a fatal error from {}{}", error.call,
                         error.site.empty() ? "" : " at " + error.site)};
  }
  if (const auto& abort = deaths.first_abort; abort && is_earlier(abort->time)) {
    first = failure_of(*abort, deaths, look_up);
  }
  const auto ending = std::ranges::find(deaths.endings, 0, &RankEnding::told);
  if (ending != deaths.endings.end() && is_earlier(ending->time)) {
    // Open MPI ends a process by _exit too, but from inside a call, and then the guard says nothing.
    const auto has_left = [&](const LastWords& words) {
      return words.rank == ending->rank && words.how == record::Departure::exit;
    };
    const bool orderly =
        ending->signal == 0 &&
        (facts.reporting_ranks.contains(ending->rank) ||
         ((facts.attached > 0 || !facts.reached_init) && std::ranges::any_of(deaths.last_words, has_left)));
    first = {orderly ? Kind::own_choice : Kind::unexplained, ending->rank, ending->time,
             ending_text(*ending)};
  }
  if (!first) return std::nullopt;

  const auto own_ending = std::ranges::find(deaths.endings, first->rank, &RankEnding::rank);
  const std::string host = own_ending != deaths.endings.end() ? " on " + own_ending->host : "";
  first->deed = first->text;
  first->text = fmt::format("rank {}{} failed first: it {}", first->rank, host, first->text);
  return first;
}

}  // namespace mpimedic::diagnose
