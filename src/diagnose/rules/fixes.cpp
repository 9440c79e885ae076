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
  if (excludes(fix.gpus, setup.best_known_gpu())) return std::nullopt;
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
  if (setup.best_known_gpu().empty() && !fix.gpus.empty())
    label += (label.empty() ? "" : " with ") + names_of(fix.gpus, book.gpu_names);
  return label;
}

// "A", or "A, B or C" for a GPU that is open. The commonest comes first.
std::string word_for(const std::string& gpu, const std::map<std::string, std::string, std::less<>>& by_gpu) {
  Names texts;
  for (const auto& [id, text] : by_gpu) {
    if ((gpu.empty() || id == gpu) && std::ranges::count(texts, text) == 0)
      texts.insert(id == "nvidia" ? texts.begin() : texts.end(), text);
  }
  std::string all;
  for (const std::string& text : texts)
    all += (all.empty() ? "" : &text == &texts.back() ? " or " : ", ") + text;
  return all;
}

// Empty for a fix that is about variables, none of which is set.
std::string with_variables(std::string text, const FixRule& fix, const Setup& setup) {
  constexpr std::string_view placeholder = "{variable}";
  std::string set;
  for (const std::string& variable : setup.variables) {
    if (any_found_in(fix.variables, variable)) set += (set.empty() ? "" : " and ") + variable;
  }
  if (set.empty()) return fix.variables.empty() ? text : "";
  if (const std::size_t at = text.find(placeholder); at != std::string::npos)
    text.replace(at, placeholder.size(), set);
  return text;
}

}  // namespace

std::string Rules::for_gpu(std::string_view text, const Setup& setup) const {
  std::string result;
  for (const std::string& word : gpu_words_in(text)) {
    const std::string value = word_for(setup.best_known_gpu(), book_->gpu_words.at(word));
    if (value.empty()) return "";
    const std::string placeholder = "{gpu:" + word + '}';
    const std::size_t at = text.find(placeholder);
    if (at == std::string_view::npos) continue;
    result.append(text.substr(0, at)).append(value);
    text.remove_prefix(at + placeholder.size());
  }
  return result.append(text);
}

std::vector<Fix> Rules::fixes(std::string_view cause, const Setup& setup) const {
  const auto found = book_->causes.find(cause);
  if (found == book_->causes.end()) return {};
  std::vector<FixRule> rules = found->second.fixes;
  std::ranges::stable_sort(rules, {}, [](const FixRule& fix) {
    return std::tuple(fix.variables.empty(), !fix.site, fix.rebuild);
  });
  std::vector<Fix> fixes;
  for (const FixRule& rule : rules) {
    const std::optional<std::string> label = label_of(rule, setup, *book_);
    if (const std::string text = label ? with_variables(for_gpu(rule.text, setup), rule, setup) : "";
        !text.empty())
      fixes.push_back({label->empty() ? text : *label + ": " + text});
  }
  return fixes;
}

}  // namespace mpimedic::diagnose
