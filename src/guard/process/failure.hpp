// How the guard fails a call: one line, then an MPI error through the program's own error handler.
#pragma once

#include <array>
#include <new>
#include <optional>

#include "device/device.hpp"
#include "guard/table/invocation.hpp"

namespace mpimedic::guard {

enum class Reason { strict, unsupported, driver, kernel_fault, no_memory, bad_buffer, bad_count };

// Allocates nothing, since it also reports that memory has run out.
struct Failure {
  Failure(Reason why, const char* format, ...) __attribute__((format(printf, 3, 4)));

  int error_class() const;

  Reason reason;
  std::array<char, 400> text{};
};

// The object whose error handler hears of a failure.
struct ErrorOwner {
  static ErrorOwner of(const Invocation& invocation);

  // Who hears of it once this communicator or window is freed, with its handler.
  ErrorOwner heir(const abi::Function& get_handler) const;

  const abi::Function* raise;  // null if the error is only returned
  Handle handle;
};

// Reports, calls the handler, and gives the code to return.
int fail(const Call& call, const ErrorOwner& owner, const Failure& failure);

inline int fail(const Invocation& invocation, const Failure& failure) {
  return fail(*invocation.call, ErrorOwner::of(invocation), failure);
}

// Gives what `work` threw. Error handlers may throw or jump, so they are called outside of any catch block.
template <class Work>
std::optional<Failure> attempt(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Failure& failure) {
    return failure;
  } catch (const device::Error& error) {
    if (error.is_kernel_fault) {
      return Failure(Reason::kernel_fault,
                     "code on the GPU has faulted earlier, so no buffer can be copied: %s returned %d (%s)",
                     error.call, error.code, error.name);
    }
    return Failure(Reason::driver, "the GPU driver failed: %s returned %d (%s)", error.call, error.code,
                   error.name);
  } catch (const std::bad_alloc&) {
    return Failure(Reason::no_memory, "out of host memory");
  }
}

// For steps of which one that fails must not keep the others from their data.
class FirstFailure {
 public:
  template <class Work>
  void attempt(const Work& work) {
    const std::optional<Failure> failure = guard::attempt(work);
    if (failure) note(*failure);
  }
  void note(const Failure& failure) {
    if (!first_) first_ = failure;
  }
  void throw_if_any() const {
    if (first_) throw Failure(*first_);
  }

 private:
  std::optional<Failure> first_;
};

}  // namespace mpimedic::guard
