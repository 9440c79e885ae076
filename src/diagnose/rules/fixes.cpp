// Choosing the fixes for a setup.
#include <algorithm>

#include "diagnose/ascii.hpp"
#include "diagnose/rules/setup.hpp"

namespace mpimedic::diagnose {
namespace {

// Empty where `version` is too short to tell, as "4" is against "4.1".
std::optional<bool> is_before(std::string_view version, std::string_view bound) {
  while (const std::optional<int> limit = take_number(bound)) {
    const std::optional<int> part = take_number(version);
    if (!part && *limit > 0) return std::nullopt;
    if (part.value_or(0) != *limit) return part.value_or(0) < *limit;
    take(bound, ".");
    take(version, ".");
  }
  return false;
}

bool excludes(const Names& ids, const std::string& id) {
  return !ids.empty() && !id.empty() && std::ranges::count(ids, id) == 0;
}

std::string names_of(const Names& ids, const std::map<std::string, std::string, std::less<>>& names) {
  std::string text;
  for (const std::string& id : ids) text += (text.empty() ? "" : ", ") + names.at(id);
  return text;
}

// What the reader must still check, such as "Open MPI before 5". Empty if the fix is not for this setup.
std::optional<std::string> label_of(const FixRule& fix, const Setup& setup, const RuleBook& book) {
  if (excludes(fix.mpis, setup.mpi) || excludes(fix.schedulers, setup.scheduler)) return std::nullopt;
  if (!fix.signs.passes([&setup](const std::string& name) { return has_sign(setup, name); })) {
    return std::nullopt;
  }
  const std::string_view version = setup.mpi.empty() ? std::string_view() : setup.version;
  const std::optional<bool> too_old = fix.from.empty() ? false : is_before(version, fix.from);
  const std::optional<bool> old_enough = fix.before.empty() ? true : is_before(version, fix.before);
  if (too_old.value_or(false) || !old_enough.value_or(true)) return std::nullopt;

  std::string label;
  if (!too_old) label += " from " + fix.from;
  if (!old_enough) label += " before " + fix.before;
  if (setup.mpi.empty() || !label.empty()) {
    label = names_of(setup.mpi.empty() ? fix.mpis : Names{setup.mpi}, book.mpi_names) + label;
  }
  if (setup.scheduler.empty() && !fix.schedulers.empty()) {
    label += (label.empty() ? "" : " under ") + names_of(fix.schedulers, book.scheduler_names);
  }
  return label;
}

}  // namespace

std::vector<Fix> Rules::fixes(std::string_view cause, const Setup& setup) const {
  const auto found = book_->causes.find(cause);
  if (found == book_->causes.end()) return {};
  std::vector<FixRule> rules = found->second.fixes;
  std::ranges::stable_sort(rules, {},
                           [](const FixRule& fix) { return (fix.site ? 0 : 2) + (fix.rebuild ? 1 : 0); });
  std::vector<Fix> fixes;
  for (const FixRule& rule : rules) {
    if (const std::optional<std::string> label = label_of(rule, setup, *book_)) {
      fixes.push_back({label->empty() ? rule.text : *label + ": " + rule.text});
    }
  }
  return fixes;
}

}  // namespace mpimedic::diagnose
