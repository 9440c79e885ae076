// HIP's start, its errors, and its devices.
#include <cstdio>

#include "runtime.hpp"

namespace sim {
namespace {

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText text_of(hipError_t error) {
  switch (error) {
#define HIP_SIM_TEXT(name, value, description) \
  case name: return {#name, description};
    HIP_SIM_ERRORS(HIP_SIM_TEXT)
#undef HIP_SIM_TEXT
  }
  return {"hipErrorUnknown", "unknown error"};
}

int attribute_of(const Runtime& state, int device, unsigned attribute) {
  switch (attribute) {
    case hipDeviceAttributeMaxThreadsPerBlock: return 1024;
    case hipDeviceAttributeWarpSize: return 64;
    case hipDeviceAttributeMaxPitch: return INT32_MAX;
    case hipDeviceAttributePciBusId: return pci_bus_of(device);
    case hipDeviceAttributeComputeCapabilityMajor: return 9;
    case hipDeviceAttributeIsLargeBar: return state.settings.cpu_access ? 1 : 0;
    case hipDeviceAttributeComputeCapabilityMinor:
    case hipDeviceAttributePciDeviceId:
    case hipDeviceAttributeIntegrated:
    case hipDeviceAttributePageableMemoryAccess: return 0;
    case hipDeviceAttributeMultiprocessorCount:
    case hipDeviceAttributeCanMapHostMemory:
    case hipDeviceAttributeUnifiedAddressing:
    case hipDeviceAttributeManagedMemory:
    case hipDeviceAttributeConcurrentManagedAccess:
    case hipDeviceAttributeMemoryPoolsSupported: return 1;
    default: throw Error{kInvalidValue, "this device attribute is not simulated"};
  }
}

// Where a version of hipDeviceProp_t has the fields that are simulated. Its name comes first.
struct PropertyOffsets {
  size_t total_memory, architecture, end;
  size_t warp_size, threads_per_block, major, multiprocessors, bus, maps_host_memory, managed_memory;
};

hipError_t tell_properties(const char* call, void* properties, int ordinal, const PropertyOffsets& at) {
  return hip_call(call, [&](Runtime& state) {
    const int device = state.device_at(ordinal);
    char* fields = &pointee(static_cast<char*>(properties));
    std::memset(fields, 0, at.end);
    std::snprintf(fields, 256, "%s", kProductName);
    std::snprintf(fields + at.architecture, 256, "%s", kArchitecture);
    store(fields + at.total_memory, state.settings.bytes_per_device);
    const auto fill_in = [&](size_t offset, unsigned attribute) {
      store(fields + offset, attribute_of(state, device, attribute));
    };
    fill_in(at.warp_size, hipDeviceAttributeWarpSize);
    fill_in(at.threads_per_block, hipDeviceAttributeMaxThreadsPerBlock);
    fill_in(at.major, hipDeviceAttributeComputeCapabilityMajor);
    fill_in(at.multiprocessors, hipDeviceAttributeMultiprocessorCount);
    fill_in(at.bus, hipDeviceAttributePciBusId);
    fill_in(at.maps_host_memory, hipDeviceAttributeCanMapHostMemory);
    fill_in(at.managed_memory, hipDeviceAttributeManagedMemory);
  });
}

hipError_t tell_version(const char* call, int* version) {
  return hip_call(call, [&](Runtime& state) { pointee(version) = state.version * 10'000'000 + 2 * 100'000; });
}

hipError_t last_error(const char* call, bool clears) {
  const int result = unremembered_hip_call(call, leave_as_is);
  if (result != kSuccess) return static_cast<hipError_t>(result);
  hipError_t& last = hip_thread().last_error;
  return clears ? std::exchange(last, hipSuccess) : last;
}

}  // namespace

extern "C" {

const char* hipGetErrorName(hipError_t error) { return text_of(error).name; }
const char* hipGetErrorString(hipError_t error) { return text_of(error).description; }
hipError_t hipGetLastError() { return last_error(__func__, true); }
hipError_t hipPeekAtLastError() { return last_error(__func__, false); }

hipError_t hipInit(unsigned flags) {
  return hip_call(__func__, [&](Runtime&) { require_argument(flags == 0, "the flags must be 0"); });
}

hipError_t hipDriverGetVersion(int* version) { return tell_version(__func__, version); }
hipError_t hipRuntimeGetVersion(int* version) { return tell_version(__func__, version); }

hipError_t hipGetDeviceCount(int* count) {
  if (count != nullptr) *count = 0;
  return hip_call(__func__,
                  [&](Runtime& state) { pointee(count) = static_cast<int>(state.hip_devices.size()); });
}

hipError_t hipGetDevice(int* ordinal) {
  return hip_call(__func__, [&](Runtime&) { pointee(ordinal) = hip_thread().ordinal; });
}

hipError_t hipSetDevice(int ordinal) {
  return hip_call(__func__, [&](Runtime& state) {
    state.device_at(ordinal);
    hip_thread().ordinal = ordinal;
  });
}

// The flags say how a thread waits, which changes no result.
hipError_t hipSetDeviceFlags(unsigned /*flags*/) { return hip_call(__func__, leave_as_is); }

hipError_t hipDeviceGet(int* device, int ordinal) {
  return hip_call(__func__, [&](Runtime& state) {
    state.device_at(ordinal);
    pointee(device) = ordinal;
  });
}

hipError_t hipDeviceGetName(char* name, int capacity, int ordinal) {
  return hip_call(__func__, [&](Runtime& state) {
    state.device_at(ordinal);
    require_argument(capacity > 0, "no room for the name");
    std::snprintf(&pointee(name), capacity, "%s", kProductName);
  });
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, int ordinal) {
  return hip_call(__func__, [&](Runtime& state) {
    uuid_of(state.device_at(ordinal)).copy(pointee(uuid).bytes, sizeof uuid->bytes);
  });
}

hipError_t hipDeviceGetPCIBusId(char* text, int capacity, int ordinal) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(capacity > 0, "no room for the address");
    std::snprintf(&pointee(text), capacity, "0000:%02x:00.0", pci_bus_of(state.device_at(ordinal)));
  });
}

hipError_t hipDeviceGetAttribute(int* value, unsigned attribute, int ordinal) {
  return hip_call(__func__, [&](Runtime& state) {
    pointee(value) = attribute_of(state, state.device_at(ordinal), attribute);
  });
}

hipError_t hipGetDeviceProperties(void* properties, int ordinal) {
  return tell_properties(__func__, properties, ordinal, {256, 396, 792, 276, 280, 328, 336, 368, 388, 772});
}

hipError_t hipGetDevicePropertiesR0600(void* properties, int ordinal) {
  return tell_properties(__func__, properties, ordinal, {288, 1160, 1472, 308, 320, 360, 388, 584, 400, 652});
}

hipError_t hipDeviceTotalMem(size_t* bytes, int ordinal) {
  return hip_call(__func__, [&](Runtime& state) {
    state.device_at(ordinal);
    pointee(bytes) = state.settings.bytes_per_device;
  });
}

hipError_t hipDeviceCanAccessPeer(int* can, int ordinal, int peer) {
  return hip_call(__func__, [&](Runtime& state) {
    pointee(can) = state.device_at(ordinal) != state.device_at(peer) ? 1 : 0;
  });
}

// HIP's own copies need no such access.
hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(flags == 0, "the flags must be 0");
    require(state.device_at(peer) != state.current_context()->device, hipErrorInvalidDevice,
            "a device is not its own peer");
  });
}

hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return hip_call(__func__, [&](Runtime&) {
    if (least != nullptr) *least = 1;
    if (greatest != nullptr) *greatest = -1;
  });
}

hipError_t hipDeviceReset() {
  return hip_call(__func__, [](Runtime& state) {
    const auto ended = state.contexts.extract(state.device_at(hip_thread().ordinal));
    if (!ended) return;
    const std::shared_ptr<Context>& context = ended.mapped();
    context->drop_all();
    state.streams.remove_if([&](const StreamRef& stream) { return stream.context == context; });
    state.events.remove_if([&](const Event& event) { return event.point.context == context; });
    state.captures.forget_all_of(*context);
    for (const Allocation& allocation : state.memory.all()) {
      if (allocation.context == context->handle) state.free_soon(allocation);
    }
  });
}

hipError_t hipDeviceSynchronize() {
  const auto wait = [](Runtime& state) {
    ++state.counters.waits;
    state.captures.admit_wait_for(*state.current_context());
    state.wait_for_device(state.current_context()->device);
  };
  return hip_call(__func__, wait, [](Runtime& state) { state.current_context()->drop_all(); });
}

}  // extern "C"
}  // namespace sim
