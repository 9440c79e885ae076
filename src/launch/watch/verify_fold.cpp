#include "launch/watch/verify_fold.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "diagnose/causes.hpp"
#include "diagnose/wording.hpp"
#include "record/names.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::size_t most_findings_of_a_kind = 8;
// For each communicator. Only a rank without the guard lets so many stay open.
constexpr std::size_t most_open_calls = 1 << 16;

event::Agreement agreement_in(std::string_view item) {
  event::Agreement agreement;
  record::read_items(record::List<event::Agreement>{item},
                     [&](const event::Agreement& one) { agreement = one; });
  return agreement;
}

std::string data_text(const event::Agreement& call) {
  return diagnose::counted(call.bytes, "byte") + (call.type.empty() ? "" : fmt::format(" of {}", call.type));
}

struct Difference {
  const char* what;
  std::string one, other;
};

std::optional<Difference> difference_of(std::string_view one_item, std::string_view other_item) {
  const event::Agreement one = agreement_in(one_item), other = agreement_in(other_item);
  const auto both = [&](const char* what, auto text) {
    return Difference{what, fmt::format("{}{}", one.call, text(one)),
                      fmt::format("{}{}", other.call, text(other))};
  };
  if (one.call != other.call) return both("call", [](const auto& /*call*/) { return ""; });
  if (one.root != other.root)
    return both("root", [](const auto& call) { return fmt::format(" with root {}", call.root); });
  if (one.op != other.op)
    return both("operation", [](const auto& call) { return fmt::format(" with {}", call.op); });
  if (one.bytes != other.bytes || (one.types != other.types && one.types != 0 && other.types != 0))
    return both(one.bytes != other.bytes ? "count or datatype" : "datatype",
                [](const auto& call) { return " with " + data_text(call); });
  return std::nullopt;
}

}  // namespace

void VerifyFold::add(const RankRecord& record) {
  if (const auto collective = record.as<event::Collective>()) add_collective(record.rank, *collective);
  if (const auto done = record.as<event::CollectivesDone>()) add_done(record.rank, *done);
  const auto misuse = record.as<event::Misuse>();
  if (!misuse) return;
  const auto same = std::ranges::find(misuses_, misuse->text, &diagnose::Finding::summary);
  if (same != misuses_.end()) return same->ranks.insert(record.rank);
  if (misuses_.size() == most_findings_of_a_kind) return;
  const auto confidence =
      record::named<diagnose::Confidence>(misuse->confidence).value_or(diagnose::Confidence::likely);
  misuses_.push_back(diagnose::new_finding(misuse->cause, confidence, std::string(misuse->text)));
  misuses_.back().ranks.insert(record.rank);
}

void VerifyFold::add_collective(int rank, const event::Collective& collective) {
  Communicator& communicator = communicators_[collective.comm];
  communicator.size = collective.size;
  if (communicator.first && communicator.first->number <= collective.number) return;
  const std::vector<std::string_view> calls = record::split(collective.calls.items, ",");
  Side side{rank, std::string(calls.front()), std::string(collective.text)};
  auto open = communicator.open.find(collective.number);
  if (open == communicator.open.end()) {
    if (communicator.open.size() == most_open_calls) {
      communicator.inexact_from = std::min(communicator.inexact_from, collective.number);
      return;
    }
    open = communicator.open
               .emplace(collective.number,
                        OpenCall{std::move(side), std::string(calls.size() > 1 ? calls[1] : ""), {}})
               .first;
  } else if (difference_of(open->second.first.call, side.call)) {
    communicator.first = {collective.number, open->second.first, std::move(side)};
  } else if (open->second.first.call != side.call) {
    communicator.inexact_from = std::min(communicator.inexact_from, collective.number);
  }
  open->second.told.insert(rank);
  if (std::cmp_greater_equal(open->second.told.size(), communicator.size)) communicator.open.erase(open);
}

// A program may make and free a communicator in each step.
void VerifyFold::add_done(int rank, const event::CollectivesDone& done) {
  Communicator& communicator = communicators_[done.comm];
  communicator.done[rank] = done;
  if (std::ssize(communicator.done) >= communicator.size && !communicator.earliest())
    communicators_.erase(done.comm);
}

// Until their first difference, all members expect the same. So only the first call that some were silent
// about shows what those did, and only if they have come so far.
std::optional<VerifyFold::Disagreement> VerifyFold::Communicator::earliest() const {
  if (open.empty()) return first;
  const auto& [number, call] = *open.begin();
  const auto teller = done.find(call.first.rank);
  if ((first && first->number <= number) || number > inexact_from || teller == done.end() ||
      call.expected.empty() || !difference_of(call.first.call, call.expected))
    return first;
  for (const auto& [rank, end] : done) {
    if (!call.told.contains(rank) && end.count >= number && end.history != teller->second.history)
      return Disagreement{number, call.first, {rank, call.expected, ""}};
  }
  return first;
}

std::vector<diagnose::Finding> VerifyFold::findings(const diagnose::SiteLookup& look_up) const {
  std::vector<diagnose::Finding> all = misuses_;
  for (const auto& [id, communicator] : communicators_) {
    std::optional<Disagreement> found = communicator.earliest();
    if (found && found->other.rank < found->one.rank) std::swap(found->one, found->other);
    const std::optional<Difference> difference =
        found ? difference_of(found->one.call, found->other.call) : std::nullopt;
    if (!difference || all.size() == misuses_.size() + most_findings_of_a_kind) continue;
    const auto deed = [&](const Side& side, const std::string& text) {
      return fmt::format("rank {} called {}{}", side.rank, text,
                         side.site.empty() ? "" : " at " + look_up(side.site));
    };
    diagnose::Finding& finding = all.emplace_back(diagnose::Finding{
        std::string(diagnose::cause::collective_mismatch),
        diagnose::Confidence::certain,
        fmt::format("ranks disagree on the {}: {}, but {}", difference->what,
                    deed(found->one, difference->one), deed(found->other, difference->other)),
        {},
        {{{},
          0,
          fmt::format("it was collective call number {} on {}", found->number,
                      id == record::world_id
                          ? "MPI_COMM_WORLD"
                          : fmt::format("a communicator of {} ranks", communicator.size))}},
        {}});
    finding.ranks.insert(found->one.rank);
    finding.ranks.insert(found->other.rank);
  }
  std::ranges::stable_sort(all, {}, &diagnose::Finding::confidence);
  return all;
}

}  // namespace mpimedic::launch
