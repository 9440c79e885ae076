// Classifying and pinning memory.
#include <array>

#include "device/cuda_driver.hpp"
#include "device/device.hpp"
#include "device/host_memory.hpp"
#include "device/host_overlay.hpp"

namespace mpimedic::device {
namespace {

bool means_no_gpu_memory(int result) {
  return result == cuda::not_initialized || result == cuda::deinitialized || result == cuda::stub_library ||
         result == cuda::no_device;
}

}  // namespace

// Managed memory has the type of device memory.
bool driver_says_host(std::uintptr_t address) {
  static constexpr cuda::Attribute attribute = cuda::attribute_memory_type;
  unsigned type = 0;
  void* value = &type;
  const int result = cuda::pointer_attributes.try_call(1, &attribute, &value, address);
  return result == cuda::success ? type < cuda::memory_device : means_no_gpu_memory(result);
}

Allocation locate(std::uintptr_t address) {
  if (surely_host(address)) return {};

  Allocation found;
  unsigned type = 0;
  unsigned managed = 0;
  std::size_t size = 0;
  static constexpr std::array attributes{cuda::attribute_memory_type, cuda::attribute_is_managed,
                                         cuda::attribute_context,     cuda::attribute_device_ordinal,
                                         cuda::attribute_range_start, cuda::attribute_range_size,
                                         cuda::attribute_buffer_id};
  std::array<void*, attributes.size()> values{&type,        &managed, &found.context, &found.ordinal,
                                              &found.begin, &size,    &found.id};
  const auto query = [&] {
    return cuda::pointer_attributes.try_call(attributes.size(), attributes.data(), values.data(), address);
  };
  int result = query();
  if (result != cuda::success && !means_no_gpu_memory(result)) result = query();
  if (means_no_gpu_memory(result)) return {};
  // A broken GPU must not stop the host messages with which the program reports it.
  if (result != cuda::success && cpu_can_read(address) && !may_be_overlaid(address)) return {};
  cuda::pointer_attributes.check(result);

  if (managed != 0) {
    found.kind = MemoryKind::managed;
  } else if (type == cuda::memory_device) {
    found.kind = found.context != nullptr ? MemoryKind::device : MemoryKind::pool;
  } else {
    return {};
  }
  found.end = found.begin + size;
  if (!found.holds(address)) {
    // No range is known, so the driver's own check of each copy must do.
    found.begin = address;
    found.end = UINTPTR_MAX;
  }
  return found;
}

// Our own memory is registered, not the driver's allocated, so that it outlives a reset of the device.
bool pin(void* memory, std::size_t bytes, const Allocation& near) try {
  const ContextScope scope(near);
  return cuda::host_register.try_call(memory, bytes, cuda::host_register_portable) == cuda::success;
} catch (const Error&) {
  return false;
}

bool unpin(void* memory, const Allocation& near) try {
  const ContextScope scope(near);
  const int result = cuda::host_unregister.try_call(memory);
  return result == cuda::success || result == cuda::host_memory_not_registered;
} catch (const Error&) {
  return false;
}

}  // namespace mpimedic::device
