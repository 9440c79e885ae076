#include "diagnose/stack/classifier.hpp"

#include <algorithm>

#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

const FrameRule* first_rule(const std::vector<FrameRule>& rules, Patterns FrameRule::*patterns,
                            std::string_view text) {
  if (text.empty()) return nullptr;
  const auto found =
      std::ranges::find_if(rules, [&](const FrameRule& rule) { return any_found_in(rule.*patterns, text); });
  return found != rules.end() ? &*found : nullptr;
}

}  // namespace

const FrameRule* rule_for_function(const std::vector<FrameRule>& rules, std::string_view function) {
  return first_rule(rules, &FrameRule::functions, function);
}

const FrameRule* rule_for_file(const std::vector<FrameRule>& rules, std::string_view file) {
  return first_rule(rules, &FrameRule::files, file);
}

// A site's rule without an owner only names a class for its own clues.
Owner owner_of_library(const std::vector<FrameRule>& rules, std::string_view path) {
  const auto found = std::ranges::find_if(rules, [name = record::file_name(path)](const FrameRule& rule) {
    return rule.owner != Owner::unknown && any_found_in(rule.files, name);
  });
  return found != rules.end() ? found->owner : Owner::program;
}

}  // namespace mpimedic::diagnose
