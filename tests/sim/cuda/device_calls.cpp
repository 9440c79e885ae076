// Start-up, error names and what the devices say about themselves.
#include <cstdio>

#include "driver.hpp"

namespace sim {
namespace {

constexpr int kDriverVersion = 13000;

struct ResultText {
  CUresult code;
  const char* name;
  const char* description;
};

#define CUDA_SIM_TEXT(name, value, description) {name, #name, description},
constexpr ResultText kResultTexts[] = {CUDA_SIM_RESULTS(CUDA_SIM_TEXT)};
#undef CUDA_SIM_TEXT

// No failure is injected here: a caller needs these to report the injected one.
CUresult describe(CUresult code, const char* ResultText::*field, const char** text) {
  const std::lock_guard lock(driver().mutex);
  ++driver().counters.calls;
  if (text == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *text = nullptr;
  for (const ResultText& known : kResultTexts) {
    if (known.code == code) *text = known.*field;
  }
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int device_attribute(CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMaxThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return kMaxPitch;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device + 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return 0;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
  }
  throw Error{CUDA_ERROR_INVALID_VALUE, "this device attribute is not simulated"};
}

CUresult identify(const char* call, CUuuid* uuid, CUdevice device) {
  return driver_call(call, [&](Driver& state) {
    state.require_device(device);
    pointee(uuid) = {"simulated GPU"};
    uuid->bytes[sizeof uuid->bytes - 1] = static_cast<char>(device);
  });
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned flags) {
  const auto initialise = [&](Driver& state) {
    require_argument(flags == 0, "the flags must be 0");
    require_argument(state.settings.valid, "a CUDA_SIM_ variable is malformed");
    require(state.settings.devices > 0, CUDA_ERROR_NO_DEVICE, "CUDA_SIM_DEVICES is 0");
    state.initialised = true;
  };
  return early_driver_call(__func__, initialise, leave_as_is);
}

CUresult cuDriverGetVersion(int* version) {
  const auto tell = [&](Driver&) { pointee(version) = kDriverVersion; };
  return early_driver_call(__func__, tell, leave_as_is);
}

CUresult cuGetErrorName(CUresult code, const char** text) { return describe(code, &ResultText::name, text); }

CUresult cuGetErrorString(CUresult code, const char** text) {
  return describe(code, &ResultText::description, text);
}

CUresult cuDeviceGetCount(int* count) {
  return driver_call(__func__, [&](Driver& state) { pointee(count) = state.settings.devices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return driver_call(__func__, [&](Driver& state) {
    state.require_device(ordinal);
    pointee(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return driver_call(__func__, [&](Driver& state) {
    state.require_device(device);
    require_argument(capacity > 0, "no room for the name");
    std::snprintf(&pointee(name), capacity, "Simulated GPU (mpimedic test double)");
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return identify(__func__, uuid, device); }

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) { return identify(__func__, uuid, device); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return driver_call(__func__, [&](Driver& state) {
    state.require_device(device);
    pointee(value) = device_attribute(attribute, device);
  });
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return driver_call(__func__, [&](Driver& state) {
    state.require_device(device);
    pointee(bytes) = state.settings.bytes_per_device;
  });
}

}  // extern "C"
}  // namespace sim
