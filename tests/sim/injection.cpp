#include "injection.hpp"

#include <algorithm>

#include "cuda_calls.hpp"

namespace sim {
namespace {

bool matches(std::string_view pattern, std::string_view call) {
  return pattern == "*" || pattern == call.substr(0, call.find("_v2"));
}

}  // namespace

bool names_a_call(std::string_view name) {
#define CUDA_SIM_NAME(call, ...) #call,
  static constexpr std::string_view calls[] = {CUDA_SIM_CALLS(CUDA_SIM_NAME)};
#undef CUDA_SIM_NAME
  return std::ranges::any_of(calls, [&](std::string_view call) { return matches(name, call); });
}

CUresult Injection::count_down(std::string_view call) {
  int code = CUDA_SUCCESS;
  for (auto failure = failures_.begin(); failure != failures_.end();) {
    const bool matched = matches(failure->call, call);
    const bool spent = matched && failure->countdown == 1 && !failure->lasts;
    if (matched && failure->countdown <= 1) code = failure->code;
    if (matched && failure->countdown > 1) --failure->countdown;
    failure = spent ? failures_.erase(failure) : failure + 1;
  }
  if (code != CUDA_SUCCESS) ++injected_;
  return static_cast<CUresult>(code);
}

}  // namespace sim
