// Whichever libcuda.so.1 is on the library path, with its calls under their usual names.
#pragma once

#include "sim/cuda_calls.hpp"

namespace conformance {

using namespace sim;

// Loads the driver on first use. Null if it lacks the name.
void* find_symbol(const char* name);
void* require_symbol(const char* name);

template <class Signature>
struct Call;

template <class Result, class... Parameters>
struct Call<Result(Parameters...)> {
  const char* name;

  Result operator()(Parameters... arguments) const {
    return reinterpret_cast<Result (*)(Parameters...)>(require_symbol(name))(arguments...);
  }
};

#define CONFORMANCE_CALL(name, ...) inline constexpr Call<CUresult(__VA_ARGS__)> name{#name};
CUDA_SIM_CALLS(CONFORMANCE_CALL)
#undef CONFORMANCE_CALL

// Ends the test unless the call succeeded.
void must(CUresult result, const char* file = __builtin_FILE(), int line = __builtin_LINE());

}  // namespace conformance
