// Tells which of thousands of patterns may match a text, in one pass over it.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

namespace mpimedic::diagnose {

// RE2 works out the phrases that each pattern needs, and finds all of them at once.
class PatternFilter {
 public:
  // The expressions are valid.
  explicit PatternFilter(const std::vector<std::string_view>& expressions);
  ~PatternFilter();

  // For the shape of a folded text, with spaces for its line breaks: in rising order, the indices of those
  // that may match some text of this shape.
  std::vector<int> candidates(std::string_view shape) const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace mpimedic::diagnose
