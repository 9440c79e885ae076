// Calls that fail on purpose.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "error.hpp"

namespace sim {

struct Failure {
  std::string call;             // without _v2, or "*"
  std::uint64_t countdown = 0;  // 0 fails every call
  int code = kUnknownError;
  bool lasts = false;  // every later call fails too
};

// Whether a Failure with this name can ever happen.
bool names_a_call(std::string_view name);

class Injection {
 public:
  void add(const Failure& failure) { failures_.push_back(failure); }
  void clear() { failures_.clear(); }
  std::uint64_t injected() const { return injected_; }

  // Counts one call, and gives the error that it must return, if any.
  int result_for(const char* call) { return failures_.empty() ? kSuccess : count_down(call); }

 private:
  int count_down(std::string_view call);

  std::vector<Failure> failures_;
  std::uint64_t injected_ = 0;
};

}  // namespace sim
