#include "injection.hpp"

#include <algorithm>

#include "vendor.hpp"

namespace sim {
namespace {

bool matches(std::string_view pattern, std::string_view call) {
  return pattern == "*" || pattern == call.substr(0, call.find("_v2"));
}

}  // namespace

bool names_a_call(std::string_view name) {
  return std::ranges::any_of(vendor().calls, [&](std::string_view call) { return matches(name, call); });
}

int Injection::count_down(std::string_view call) {
  int code = kSuccess;
  for (auto failure = failures_.begin(); failure != failures_.end();) {
    const bool matched = matches(failure->call, call);
    const bool spent = matched && failure->countdown == 1 && !failure->lasts;
    if (matched && failure->countdown <= 1) code = failure->code;
    if (matched && failure->countdown > 1) --failure->countdown;
    failure = spent ? failures_.erase(failure) : failure + 1;
  }
  if (code != kSuccess) ++injected_;
  return code;
}

}  // namespace sim
