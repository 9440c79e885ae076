// The declarations of HSA's calls.
#pragma once

#include "../hsa_calls.hpp"

namespace sim {

#define HSA_SIM_DECLARE(name, ...) extern "C" hsa_status_t name(__VA_ARGS__);
#define HSA_SIM_DECLARE_VALUE(name, ...) extern "C" hsa_signal_value_t name(__VA_ARGS__);
#define HSA_SIM_DECLARE_VOID(name, ...) extern "C" void name(__VA_ARGS__);
HSA_SIM_CALLS(HSA_SIM_DECLARE)
HSA_SIM_VALUE_CALLS(HSA_SIM_DECLARE_VALUE)
HSA_SIM_VOID_CALLS(HSA_SIM_DECLARE_VOID)
#undef HSA_SIM_DECLARE
#undef HSA_SIM_DECLARE_VALUE
#undef HSA_SIM_DECLARE_VOID

}  // namespace sim
