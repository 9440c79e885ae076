// The declarations of Level Zero's calls.
#pragma once

#include "../ze_calls.hpp"

namespace sim {

#define ZE_SIM_DECLARE(name, ...) extern "C" ze_result_t name(__VA_ARGS__);
ZE_SIM_CALLS(ZE_SIM_DECLARE)
ZE_SIM_NEWER_CALLS(ZE_SIM_DECLARE)
ZE_SIM_EXTENSION_CALLS(ZE_SIM_DECLARE)
#undef ZE_SIM_DECLARE

}  // namespace sim
