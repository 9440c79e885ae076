#include "launch/watch/death_fold.hpp"

#include <algorithm>

#include "record/format.hpp"
#include "record/names.hpp"

namespace mpimedic::launch {
namespace {

using diagnose::Confidence;
using diagnose::Crash;
using diagnose::RankEnding;

constexpr std::size_t most_evidence = 4;
constexpr std::uint64_t longest_handler_ns = 2'000'000'000;

RankEnding ending_of(int rank, const event::Ended& ended) {
  return {.rank = rank,
          .status = ended.status,
          .signal = ended.signal,
          .core = ended.core,
          .time = ended.time,
          .host = std::string(ended.host),
          .told = ended.told,
          .oom = ended.oom,
          .limit = ended.limit,
          .peak = ended.peak,
          .rss = ended.rss};
}

// Returns whether there is a group of its kind.
bool join(std::vector<Crash>& groups, const Crash& crash) {
  const auto group = std::ranges::find_if(groups, [&](const Crash& other) {
    return other.finding.cause == crash.finding.cause && other.finding.summary == crash.finding.summary;
  });
  if (group == groups.end()) return false;
  if (crash.time < group->time) {
    group->time = crash.time;
    group->rank = crash.rank;
    group->finding.evidence = crash.finding.evidence;
  }
  group->finding.ranks.insert(crash.rank);
  // Ranks that died alike may have come by different calls.
  std::vector<diagnose::Stack>& stacks = group->finding.stacks;
  for (const diagnose::Stack& stack : crash.finding.stacks) {
    const auto same = std::ranges::find_if(stacks, [&](const diagnose::Stack& other) {
      return std::ranges::equal(other.frames, stack.frames, {}, &diagnose::Frame::text,
                                &diagnose::Frame::text);
    });
    if (same != stacks.end()) {
      same->ranks.insert(crash.rank);
    } else if (stacks.size() < DeathFold::most_kinds_of_crash) {
      stacks.push_back(stack);
    }
  }
  return true;
}

void add_to(std::vector<Crash>& groups, const Crash& crash) {
  if (join(groups, crash)) return;
  if (groups.size() < DeathFold::most_kinds_of_crash) return groups.push_back(crash);
  Crash& latest = *std::ranges::max_element(groups, {}, &Crash::time);
  if (crash.time < latest.time) latest = crash;
}

}  // namespace

void DeathFold::add(const RankRecord& record) {
  last_words_.add(record);
  frames_.add(record);
  if (record.is<event::Snapshot>()) frames_.take(record.rank);
  if (const auto line = record.as<event::Evidence>()) {
    std::vector<diagnose::Evidence>& evidence = evidence_by_rank_[record.rank];
    if (evidence.size() < most_evidence) evidence.push_back({{}, 0, std::string(line->text)});
  } else if (const auto crash = record.as<event::Crash>()) {
    add_crash(record.rank, *crash);
  } else if (const auto abort = record.as<event::Abort>()) {
    add_abort(record.rank, *abort);
  } else if (const auto ended = record.as<event::Ended>()) {
    deaths_.endings.push_back(ending_of(record.rank, *ended));
  } else if (record.is<event::Survived, event::Attach, event::Summary>()) {
    handled_by_rank_.erase(record.rank);
  }
}

void DeathFold::add_crash(int rank, const event::Crash& record) {
  Crash crash{{}, rank, record.signal, record.time};
  crash.finding.cause = record.cause;
  crash.finding.confidence = record::named<Confidence>(record.confidence).value_or(Confidence::possible);
  crash.finding.summary = record.text;
  crash.finding.ranks.insert(rank);
  if (auto evidence = evidence_by_rank_.extract(rank)) crash.finding.evidence = std::move(evidence.mapped());
  if (auto frames = frames_.take(rank); !frames.empty())
    crash.finding.stacks.push_back({crash.finding.ranks, std::move(frames)});
  if (record.fatal) {
    handled_by_rank_.erase(rank);
    add_to(deaths_.crashes, crash);
  } else {
    handled_by_rank_[rank] = {std::move(crash), std::max(record.time, record.examined)};
  }
}

void DeathFold::add_abort(int rank, const event::Abort& abort) {
  if (deaths_.first_abort && deaths_.first_abort->time <= abort.time) return;
  deaths_.first_abort = {rank, abort.time, std::string(abort.call),
                         abort.code ? std::to_string(*abort.code) : "", std::string(abort.text)};
}

diagnose::Deaths DeathFold::deaths() const {
  diagnose::Deaths deaths = deaths_;
  deaths.last_words = last_words_.all();
  deaths.sent = last_words_.sent();
  deaths.has_handled_fault = !handled_by_rank_.empty();
  std::ranges::stable_sort(deaths.endings, {}, &RankEnding::time);
  // A handler that ends in _exit leaves only this trace.
  for (const RankEnding& ending : deaths.endings) {
    const auto handled = handled_by_rank_.find(ending.rank);
    if (handled == handled_by_rank_.end() || ending.told != 0 || ending.signal != 0) continue;
    if (ending.time - handled->second.since > longest_handler_ns) continue;
    Crash crash = handled->second.crash;
    crash.finding.confidence = std::max(crash.finding.confidence, Confidence::likely);
    add_to(deaths.crashes, crash);
  }
  // The launcher may have killed these inside their handlers, once the first had died.
  for (const auto& [rank, handled] : handled_by_rank_) join(deaths.crashes, handled.crash);
  std::ranges::stable_sort(deaths.crashes, {}, &Crash::time);
  return deaths;
}

}  // namespace mpimedic::launch
