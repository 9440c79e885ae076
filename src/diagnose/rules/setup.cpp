#include "diagnose/rules/setup.hpp"

#include <algorithm>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose {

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
  while (known.version.ends_with('.')) known.version.pop_back();
  return known;
}

bool has_sign(const Setup& setup, std::string_view name) {
  if (take(name, sign::mpi_prefix)) return name == setup.mpi;
  if (take(name, sign::scheduler_prefix)) return name == setup.scheduler;
  return setup.signs.contains(name);
}

}  // namespace mpimedic::diagnose
