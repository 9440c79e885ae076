// A driver error inside the simulator. run_call() turns it into the call's result.
#pragma once

#include <cstring>

#include "address.hpp"

namespace sim {

// The core's errors, numbered as both CUDA and HIP number them. HSA and Level Zero translate them.
constexpr int kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2, kMapFailed = 205, kOperatingSystem = 304,
              kInvalidHandle = 400, kIllegalState = 401, kIllegalAddress = 700, kAlreadyRegistered = 712,
              kNotSupported = 801, kForbiddenInCapture = 900, kCaptureInvalidated = 901,
              kImplicitCapture = 906, kCapturedEvent = 907, kCaptureInWrongThread = 908, kUnknownError = 999;

struct Error {
  int code;  // one of the above, or the vendor's own
  const char* reason;
};

inline void require(bool condition, int code, const char* reason) {
  if (!condition) throw Error{code, reason};
}

inline void require_argument(bool condition, const char* reason) {
  require(condition, kInvalidValue, reason);
}

// What a pointer argument points to.
template <class T>
T& pointee(T* argument) {
  if (argument == nullptr) throw Error{kInvalidValue, "a pointer argument is null"};
  return *argument;
}

// Answers a query whose result has a type that depends on the question.
template <class T>
void store(void* data, T value) {
  std::memcpy(&pointee(static_cast<std::byte*>(data)), &value, sizeof(T));
}

// a * b + c
inline size_t checked_multiply_add(size_t a, size_t b, size_t c) {
  size_t result = 0;
  require_argument(!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result),
                   "a size or an address overflows");
  return result;
}

}  // namespace sim
