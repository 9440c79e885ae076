// A driver error inside the simulator. driver_call() turns it into the call's result.
#pragma once

#include "cuda_types.hpp"

namespace sim {

struct Error {
  CUresult code;
  const char* reason;
};

inline void require(bool condition, CUresult code, const char* reason) {
  if (!condition) throw Error{code, reason};
}

inline void require_argument(bool condition, const char* reason) {
  require(condition, CUDA_ERROR_INVALID_VALUE, reason);
}

// What a pointer argument points to.
template <class T>
T& pointee(T* argument) {
  if (argument == nullptr) throw Error{CUDA_ERROR_INVALID_VALUE, "a pointer argument is null"};
  return *argument;
}

// a * b + c
inline size_t checked_multiply_add(size_t a, size_t b, size_t c) {
  size_t result = 0;
  require_argument(!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result),
                   "a size or an address overflows");
  return result;
}

}  // namespace sim
