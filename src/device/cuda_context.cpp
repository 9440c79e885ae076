// Finding a context for a copy, and whether the program has any.
#include <array>
#include <atomic>

#include "device/cuda_driver.hpp"
#include "device/device.hpp"

namespace mpimedic::device {
namespace {

constexpr int max_devices = 64;
constinit std::array<std::atomic<void*>, max_devices> primary_contexts{};

bool primary_context_active(int device) {
  unsigned flags = 0;
  int active = 0;
  return cuda::primary_context_state.try_call(device, &flags, &active) == cuda::success && active != 0;
}

// Pool memory belongs to a device and to no context.
void* context_on_device(int ordinal, void* current) {
  int device = 0;
  cuda::device_get(&device, ordinal);
  int current_device = 0;
  if (current != nullptr && cuda::context_device.try_call(&current_device) == cuda::success &&
      current_device == device) {
    return current;
  }
  const bool remembered = ordinal >= 0 && ordinal < max_devices;
  void* primary = remembered ? primary_contexts[ordinal].load() : nullptr;
  if (primary == nullptr || !primary_context_active(device)) {
    cuda::primary_context_retain(&primary, device);
    if (remembered) primary_contexts[ordinal].store(primary);
  }
  return primary;
}

}  // namespace

ContextScope::ContextScope(const Allocation& allocation) {
  void* current = nullptr;
  cuda::context_current(&current);
  context_ =
      allocation.context != nullptr ? allocation.context : context_on_device(allocation.ordinal, current);
  if (context_ == current) return;
  cuda::context_push(context_);
  pushed_ = true;
}

ContextScope::~ContextScope() {
  void* popped = nullptr;
  if (pushed_) cuda::context_pop.try_twice(&popped);
}

bool driver_initialised() {
  int count = 0;
  const int result = cuda::device_count.try_call(&count);
  return result == cuda::success || result == cuda::deinitialized;
}

bool thread_has_context() {
  void* current = nullptr;
  return driver_found() && cuda::context_current.try_call(&current) == cuda::success && current != nullptr;
}

bool process_has_context() {
  if (thread_has_context()) return true;
  int count = 0;
  if (cuda::device_count.try_call(&count) != cuda::success) return false;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    if (cuda::device_get.try_call(&device, ordinal) == cuda::success && primary_context_active(device))
      return true;
  }
  return false;
}

}  // namespace mpimedic::device
