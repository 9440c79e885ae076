#include "diagnose/job/live_clues.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "diagnose/job/giving_up.hpp"
#include "diagnose/job/mpi_error.hpp"
#include "diagnose/rules/rule_book.hpp"

namespace mpimedic::diagnose {
namespace {

// Whether the ranks' own words show that each has finished, or that one has chosen to end the job.
bool no_rank_has_crashed(const JobFacts& facts) {
  const Deaths& deaths = facts.deaths;
  if (facts.attached == 0 || facts.unseen > facts.starting || !deaths.crashes.empty() ||
      deaths.has_handled_fault)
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

}  // namespace

LiveClues live_clues(const JobFacts& facts) {
  const std::optional<FirstFailure> first = first_failure(facts, site_as_recorded);
  const LastWords* words = first ? last_words_of(facts.deaths, *first) : nullptr;
  const bool all_were_seen = facts.attached > 0 && facts.unseen == 0;
  LiveClues clues{.lines = last_words_log(facts.deaths)};
  for (const auto& [name, holds] :
       {std::pair{sign::no_rank_crashed, no_rank_has_crashed(facts)},
        {sign::first_failure_known, first.has_value()},
        {sign::no_gpu_buffer_in_mpi, all_were_seen && !facts.has_other_gpu && facts.gpu.native_calls == 0},
        {sign::start_checks_passed, all_were_seen && facts.attached > 1},
        {sign::memory_limited, words != nullptr && words->memory.limit != 0},
        {sign::leak, words != nullptr && leak_finding(*words, site_as_recorded)}}) {
    if (holds) clues.signs.insert(name);
  }
  return clues;
}

}  // namespace mpimedic::diagnose
