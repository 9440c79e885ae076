#include "diagnose/rules/pattern_filter.hpp"

#include <re2/filtered_re2.h>
#include <re2/set.h>

#include <algorithm>

#include "diagnose/rules/message_text.hpp"
#include "diagnose/rules/rules.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr int shortest_phrase = 3;

RE2::Options filter_options(bool literal) {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_literal(literal);
  options.set_max_mem(std::int64_t{48} << 20);
  return options;
}

}  // namespace

struct PatternFilter::Compiled {
  re2::FilteredRE2 expressions{shortest_phrase};
  RE2::Set shapes{filter_options(true), RE2::UNANCHORED};
  std::vector<int> phrase_of_shape;
  std::vector<int> without_phrases;  // these may match anything
};

PatternFilter::PatternFilter(const std::vector<std::string_view>& expressions) {
  if (expressions.empty()) return;
  compiled_ = std::make_unique<Compiled>();
  const RE2::Options options = filter_options(false);
  for (const std::string_view expression : expressions) {
    if (int index = 0; compiled_->expressions.Add(std::string(expression), options, &index) != RE2::NoError)
      throw RuleError("bad pattern: " + std::string(expression));
  }
  std::vector<std::string> phrases;
  compiled_->expressions.Compile(&phrases);
  for (std::size_t phrase = 0; phrase < phrases.size(); ++phrase) {
    std::ranges::replace(phrases[phrase], '\n', ' ');
    for (const std::string& shape : shapes_of_phrase(phrases[phrase])) {
      compiled_->shapes.Add(shape, nullptr);
      compiled_->phrase_of_shape.push_back(static_cast<int>(phrase));
    }
  }
  if (!compiled_->shapes.Compile()) throw RuleError("the rules' patterns are too large to be searched for");
  compiled_->expressions.AllPotentials({}, &compiled_->without_phrases);
}

PatternFilter::~PatternFilter() = default;

std::vector<int> PatternFilter::candidates(std::string_view shape) const {
  if (!compiled_) return {};
  std::vector<int> found;
  if (!compiled_->shapes.Match({shape.data(), shape.size()}, &found)) return compiled_->without_phrases;
  for (int& index : found) index = compiled_->phrase_of_shape[static_cast<std::size_t>(index)];
  std::vector<int> candidates;
  compiled_->expressions.AllPotentials(found, &candidates);
  return candidates;
}

}  // namespace mpimedic::diagnose
