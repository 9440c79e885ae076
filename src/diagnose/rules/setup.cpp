#include "diagnose/rules/setup.hpp"

#include <algorithm>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose {
namespace {

// The heaviest come first. Empty if two of those differ.
std::string gpu_by(const std::vector<SetupRule>& matched) {
  const auto first = std::ranges::find_if(matched, [](const SetupRule& rule) { return !rule.gpu.empty(); });
  const auto is_rival = [&](const SetupRule& rule) {
    return !rule.gpu.empty() && rule.gpu != first->gpu && rule.weight == first->weight;
  };
  return first == matched.end() || std::any_of(first, matched.end(), is_rival) ? "" : first->gpu;
}

}  // namespace

Setup complete_setup(const RuleBook& book, Setup known,
                     const std::function<std::optional<Captures>(const LineTest&)>& captures_of) {
  std::vector<SetupRule> matched;
  for (const SetupRule& rule : book.setups) {
    std::optional<Captures> captures = captures_of(book.tests[rule.test]);
    if (!captures) continue;
    matched.push_back(rule);
    if (captures->contains("version")) matched.back().version = captures->at("version");
  }
  std::ranges::stable_sort(matched, std::greater<>(), &SetupRule::weight);
  for (const SetupRule& rule : matched) {
    if (known.mpi.empty()) known.mpi = rule.mpi;
    if (known.scheduler.empty()) known.scheduler = rule.scheduler;
    if (known.version.empty() && !rule.mpi.empty() && rule.mpi == known.mpi) known.version = rule.version;
  }
  if (known.gpu.empty()) known.gpu = gpu_by(matched);
  while (known.version.ends_with('.')) known.version.pop_back();
  return known;
}

bool has_sign(const Setup& setup, std::string_view name) {
  if (take(name, sign::mpi_prefix)) return name == setup.mpi;
  if (take(name, sign::scheduler_prefix)) return name == setup.scheduler;
  if (take(name, sign::gpu_prefix)) return name == setup.best_known_gpu();
  return setup.signs.contains(name);
}

}  // namespace mpimedic::diagnose
