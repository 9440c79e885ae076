// HIP and HSA share one state, so the code of both lies in libhsa-runtime64.so.1. This table is how
// libamdhip64.so.6 reaches its part.
#pragma once

#include "../hip_calls.hpp"

namespace sim {

#define HIP_SIM_ERROR_CALLS(X) HIP_SIM_CALLS(X) HIP_SIM_NEWER_CALLS(X) HIP_SIM_PROPERTY_CALLS(X)
#define HIP_SIM_ALL_CALLS(X) HIP_SIM_ERROR_CALLS(X) HIP_SIM_TEXT_CALLS(X)

#define HIP_SIM_DECLARE(name, ...) extern "C" hipError_t name(__VA_ARGS__);
#define HIP_SIM_DECLARE_TEXT(name, ...) extern "C" const char* name(__VA_ARGS__);
HIP_SIM_ERROR_CALLS(HIP_SIM_DECLARE)
HIP_SIM_TEXT_CALLS(HIP_SIM_DECLARE_TEXT)
#undef HIP_SIM_DECLARE
#undef HIP_SIM_DECLARE_TEXT

struct HipTable {
#define HIP_SIM_ENTRY(name, ...) decltype(&sim::name) name;  // NOLINT(bugprone-macro-parentheses)
  HIP_SIM_ALL_CALLS(HIP_SIM_ENTRY)
#undef HIP_SIM_ENTRY
};

extern "C" const HipTable hipSimTable;

}  // namespace sim
