#include "diagnose/stacks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "diagnose/wording.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_frames_shown = 7, most_stacks_shown = 7, most_suspects_shown = 4;

}  // namespace

void StackMerger::add(int rank, const std::vector<Frame>& frames) {
  if (frames.empty()) return;
  std::string key;
  for (const Frame& frame : frames) key.append(frame.function).append(frame.text()).push_back('\n');
  const auto [entry, is_new] = by_frames_.try_emplace(std::move(key));
  if (is_new) entry->second.frames = frames;
  entry->second.ranks.insert(rank);
}

std::vector<Stack> StackMerger::take(std::span<const Suspect> suspects) {
  std::set<int> suspected;
  for (const Suspect& suspect : suspects) suspected.insert(suspect.rank);
  std::multimap<std::tuple<bool, std::size_t, int>, Stack*> in_order;
  for (auto& [key, stack] : by_frames_) {
    const std::vector<int> ranks = stack.ranks.members();
    const bool is_innocent = std::ranges::none_of(ranks, [&](int rank) { return suspected.contains(rank); });
    in_order.emplace(std::tuple(is_innocent, ranks.size(), ranks.empty() ? 0 : ranks.front()), &stack);
  }
  std::vector<Stack> stacks;
  stacks.reserve(in_order.size());
  for (const auto& [order, stack] : in_order) stacks.push_back(std::move(*stack));
  by_frames_.clear();
  return stacks;
}

std::string stack_text(std::span<const Frame> frames) {
  std::string text;
  for (const Frame& frame : frames.first(std::min(frames.size(), most_frames_shown)))
    text += (text.empty() ? "" : " <- ") + frame.short_text();
  return frames.size() > most_frames_shown ? text + " <- ..." : text;
}

std::vector<std::string> stack_lines(std::span<const Stack> stacks) {
  std::vector<std::string> lines;
  const auto add = [&lines](const Stack& stack) {
    lines.push_back(fmt::format("{}: {}", stack.ranks.empty() ? "a rank" : stack.ranks.phrase(),
                                stack_text(stack.frames)));
  };
  if (stacks.empty()) return lines;
  // The crowd is shown in any case.
  const std::size_t first = std::min(stacks.size(), most_stacks_shown) - 1;
  std::ranges::for_each(stacks.first(first), add);
  add(stacks.back());
  const std::span<const Stack> hidden = stacks.subspan(first, stacks.size() - 1 - first);
  std::size_t hidden_ranks = 0;
  for (const Stack& stack : hidden) hidden_ranks += stack.ranks.size();
  if (!hidden.empty())
    lines.push_back(
        fmt::format("and {} with {}", counted(hidden_ranks, "rank"), counted(hidden.size(), "other stack")));
  return lines;
}

std::vector<std::string> suspect_lines(std::span<const Suspect> suspects) {
  std::vector<std::string> lines;
  RankSet others;
  for (const Suspect& suspect : suspects) {
    if (lines.size() == most_suspects_shown) {
      others.insert(suspect.rank);
      continue;
    }
    lines.push_back(fmt::format("rank {} on {}, pid {}: {}{}{}", suspect.rank, suspect.host, suspect.pid,
                                suspect.state, suspect.place.empty() ? "" : ", at ", suspect.place));
  }
  if (!others.empty()) lines.push_back("and " + others.phrase());
  return lines;
}

}  // namespace mpimedic::diagnose
