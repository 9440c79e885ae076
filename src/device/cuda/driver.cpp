#include "device/cuda/driver.hpp"

#include <array>

namespace mpimedic::device::cuda {
namespace {

constinit std::array<std::atomic<void*>, max_devices> primary_contexts{};

}  // namespace

const char* name_of_error(int code) {
  const char* name = nullptr;
  return error_name.try_call(code, &name) == success ? name : nullptr;
}

AddressRange mapping_around(std::uintptr_t address) {
  static constexpr std::array attributes{attribute_mapping_start, attribute_mapping_size};
  std::uintptr_t start = 0;
  std::size_t size = 0;
  std::array<void*, attributes.size()> values{&start, &size};
  if (pointer_attributes.try_call(attributes.size(), attributes.data(), values.data(), address) != success)
    return {};
  return {start, start + size};
}

std::uint64_t attribute_at(std::uintptr_t address, Attribute attribute) {
  std::uint64_t answer = 0;
  void* value = &answer;
  return pointer_attributes.try_twice(1, &attribute, &value, address) == success ? answer : 0;
}

bool kernels_can_use(std::uintptr_t address) {
  std::uintptr_t for_kernels = 0;
  return pointer_attribute.try_call(&for_kernels, attribute_device_pointer, address) == success &&
         for_kernels == address;
}

void* current_context() {
  void* current = nullptr;
  context_current(&current);
  return current;
}

bool primary_context_active(int device) {
  unsigned flags = 0;
  int active = 0;
  return primary_context_state.try_call(device, &flags, &active) == success && active != 0;
}

// Pool and mapped memory belong to a device and to no context.
void* context_for(const Allocation& allocation) {
  if (allocation.context != nullptr) return allocation.context;
  void* current = current_context();
  int device = 0;
  device_get(&device, allocation.ordinal);
  int current_device = 0;
  if (current != nullptr && context_device.try_call(&current_device) == success && current_device == device)
    return current;
  const bool remembered = allocation.ordinal >= 0 && allocation.ordinal < max_devices;
  void* primary = remembered ? primary_contexts[allocation.ordinal].load() : nullptr;
  if (primary == nullptr || !primary_context_active(device)) {
    primary_context_retain(&primary, device);
    if (remembered) primary_contexts[allocation.ordinal].store(primary);
  }
  return primary;
}

std::uint64_t id_of(void* context) {
  std::uint64_t id = 0;
  return context_id.try_twice(context, &id) == success ? id + 1 : 0;
}

// It delegates, so that the destructor runs if it throws.
Scope::Scope(void* context) : Scope() {
  // A driver without that call has no captures to break.
  if (const int result = exchange_capture_mode.try_twice(&capture_mode_); result != no_such_call)
    exchange_capture_mode.check(result);
  if (context == current_context()) return;
  context_push(context);
  pushed_ = true;
}

Scope::~Scope() {
  void* popped = nullptr;
  if (pushed_) context_pop.try_twice(&popped);
  if (capture_mode_ != capture_mode_relaxed) exchange_capture_mode.try_twice(&capture_mode_);
}

}  // namespace mpimedic::device::cuda
