// HSA's start and end, and what the system, its agents and their pools say about themselves.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "runtime.hpp"

namespace sim {
namespace {

constexpr std::uint64_t kFirstBlitExecutable = 0xe000;
constexpr std::uint64_t kOwnExecutable = 0xd000;

void store_name(void* data, const char* name) { std::strncpy(&pointee(static_cast<char*>(data)), name, 64); }

void answer_for_system(unsigned attribute, void* data) {
  switch (attribute) {
    case HSA_SYSTEM_INFO_VERSION_MAJOR:
    case HSA_SYSTEM_INFO_VERSION_MINOR: return store<std::uint16_t>(data, 1);
    case HSA_SYSTEM_INFO_TIMESTAMP: return store(data, static_cast<std::uint64_t>(microseconds_now() * 1000));
    case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: return store<std::uint64_t>(data, 1'000'000'000);
    case HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT: return store<std::uint64_t>(data, UINT64_MAX);
    case HSA_SYSTEM_INFO_ENDIANNESS: return store<unsigned>(data, 0);
    case HSA_SYSTEM_INFO_MACHINE_MODEL: return store<unsigned>(data, 1);
    case HSA_AMD_SYSTEM_INFO_BUILD_VERSION: return store<const char*>(data, "simulated");
    case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED: return store(data, true);
    case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT: return store(data, false);
    default: throw Error{kInvalidValue, "this system attribute is not simulated"};
  }
}

void answer_for_cpu(unsigned attribute, void* data) {
  switch (attribute) {
    case HSA_AGENT_INFO_NAME:
    case HSA_AGENT_INFO_VENDOR_NAME:
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: return store_name(data, "CPU");
    case HSA_AMD_AGENT_INFO_UUID: return store(data, std::to_array("CPU-XX"));
    case HSA_AGENT_INFO_DEVICE: return store(data, HSA_DEVICE_TYPE_CPU);
    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: return store<unsigned>(data, 1);
    case HSA_AGENT_INFO_FEATURE:
    case HSA_AGENT_INFO_WAVEFRONT_SIZE:
    case HSA_AGENT_INFO_NODE:
    case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID:
    case HSA_AMD_AGENT_INFO_BDFID:
    case HSA_AMD_AGENT_INFO_DOMAIN: return store<unsigned>(data, 0);
    default: throw Error{kInvalidValue, "this agent attribute is not simulated"};
  }
}

void answer_for_gpu(Runtime& state, int device, unsigned attribute, void* data) {
  switch (attribute) {
    case HSA_AGENT_INFO_NAME: return store_name(data, kArchitecture);
    case HSA_AGENT_INFO_VENDOR_NAME: return store_name(data, "AMD");
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: return store_name(data, kProductName);
    case HSA_AMD_AGENT_INFO_UUID:
      std::snprintf(&pointee(static_cast<char*>(data)), 21, "GPU-%s", uuid_of(device).c_str());
      return;
    case HSA_AGENT_INFO_DEVICE: return store(data, HSA_DEVICE_TYPE_GPU);
    case HSA_AGENT_INFO_FEATURE:
    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: return store<unsigned>(data, 1);
    case HSA_AGENT_INFO_WAVEFRONT_SIZE: return store<unsigned>(data, 64);
    case HSA_AGENT_INFO_NODE:
    case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID: return store<unsigned>(data, device + 1);
    case HSA_AMD_AGENT_INFO_BDFID: return store<unsigned>(data, pci_bus_of(device) << 8);
    case HSA_AMD_AGENT_INFO_DOMAIN: return store<unsigned>(data, 0);
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
      require_argument(state.version > 5, "early releases of ROCm 5 lack MEMORY_AVAIL");
      return store<std::uint64_t>(data, state.memory.free_bytes(device));
    default: throw Error{kInvalidValue, "this agent attribute is not simulated"};
  }
}

void answer_for_pool(const Runtime& state, const Pool& pool, unsigned attribute, void* data) {
  const bool is_global = pool.segment == HSA_AMD_SEGMENT_GLOBAL;
  const size_t bytes =
      pool.device == kCpu ? sysconf(_SC_PHYS_PAGES) * kHostPageBytes : state.settings.bytes_per_device;
  switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT: return store(data, pool.segment);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: return store(data, pool.flags);
    case HSA_AMD_MEMORY_POOL_INFO_SIZE: return store<size_t>(data, is_global ? bytes : 64 << 10);
    case HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE: return store<size_t>(data, is_global ? bytes : 0);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: return store(data, is_global);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT:
      return store<size_t>(data, is_global ? kHostPageBytes : 0);
    case HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL: return store(data, pool.device == kCpu);
    default: throw Error{kInvalidValue, "this pool attribute is not simulated"};
  }
}

unsigned access_of(const Runtime& state, int device, const Pool& pool) {
  const bool reachable =
      pool.segment == HSA_AMD_SEGMENT_GLOBAL && (device != kCpu || state.settings.cpu_access);
  if (device == pool.device) return HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT;
  return reachable ? HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT
                   : HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

// The visitor runs without the lock.
template <class Handle, class List>
hsa_status_t iterate(const char* call, hsa_status_t (*visitor)(Handle, void*), void* user, List list) {
  std::vector<Handle> handles;
  hsa_status_t status = hsa_call(call, [&](Runtime& state) {
    require_argument(visitor != nullptr, "there is no callback");
    handles = list(state);
  });
  for (size_t i = 0; i < handles.size() && status == HSA_STATUS_SUCCESS; ++i)
    status = visitor(handles[i], user);
  return status;
}

// HIP loads its own copy kernels with its first queue.
hsa_status_t hsa_ven_amd_loader_iterate_executables(HsaExecutableVisitor visitor, void* user) {
  return iterate(__func__, visitor, user, [](Runtime& state) {
    std::vector<hsa_executable_t> loaded;
    for (const int device : state.hip_devices) {
      if (state.devices_with_queue & bit_of(device)) loaded.push_back({kFirstBlitExecutable + device});
    }
    if (state.has_own_executable) loaded.push_back({kOwnExecutable});
    return loaded;
  });
}

}  // namespace

extern "C" {

hsa_status_t hsa_init() {
  const auto start = [](Runtime& state) { state.start_hsa(); };
  return static_cast<hsa_status_t>(run_call(runtime(), __func__, start, leave_as_is, hsa_status_from));
}

hsa_status_t hsa_shut_down() {
  return hsa_call(__func__, [](Runtime& state) {
    if (--state.hsa_references > 0) return;
    state.callbacks.clear();
    state.signals.remove_if([](const SignalRef&) { return true; });
    for (const Allocation& allocation : state.memory.all()) state.free_soon(allocation);
  });
}

// No failure is injected here: a caller needs this to report the injected one.
hsa_status_t hsa_status_string(hsa_status_t status, const char** text) {
  if (text == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  switch (status) {
#define HSA_SIM_TEXT(name, value, description) \
  case name: *text = #name ": " description; return HSA_STATUS_SUCCESS;
    HSA_SIM_STATUSES(HSA_SIM_TEXT)
#undef HSA_SIM_TEXT
  }
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_system_get_info(unsigned attribute, void* data) {
  return hsa_call(__func__, [&](Runtime&) { answer_for_system(attribute, data); });
}

hsa_status_t hsa_system_get_major_extension_table(std::uint16_t extension, std::uint16_t major, size_t bytes,
                                                  void* table) {
  return hsa_call(__func__, [&](Runtime&) {
    require_argument(table != nullptr && bytes > 0, "there is no room for the table");
    require(extension == HSA_EXTENSION_AMD_LOADER && major == 1, HSA_STATUS_ERROR,
            "only the loader's extension is simulated");
    const hsa_ven_amd_loader_1_03_pfn_t loader{{}, hsa_ven_amd_loader_iterate_executables};
    std::memcpy(table, &loader, std::min(bytes, sizeof loader));
  });
}

// It stays empty.
hsa_status_t hsa_executable_create_alt(unsigned /*profile*/, unsigned /*rounding*/, const char* /*options*/,
                                       hsa_executable_t* executable) {
  return hsa_call(__func__, [&](Runtime& state) {
    pointee(executable) = {kOwnExecutable};
    state.has_own_executable = true;
  });
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char* name,
                                               const hsa_agent_t* agent, hsa_executable_symbol_t* symbol) {
  return hsa_call(__func__, [&](Runtime& state) {
    require(executable.handle != kOwnExecutable, HSA_STATUS_ERROR_INVALID_SYMBOL_NAME, "it has no symbols");
    const std::uint64_t device = executable.handle - kFirstBlitExecutable;
    require(device < kMaxDevices && (state.devices_with_queue >> device & 1) != 0,
            HSA_STATUS_ERROR_INVALID_EXECUTABLE, "no such executable");
    hsa_executable_symbol_t& result = pointee(symbol);
    // A kernel is found only under the agent that it was loaded for.
    require(std::string_view(&pointee(name)) == "__amd_rocclr_copyBuffer.kd" && agent != nullptr &&
                agent->handle == agent_of(static_cast<int>(device)).handle,
            HSA_STATUS_ERROR_INVALID_SYMBOL_NAME, "that agent has no such symbol");
    result = {executable.handle << 8};
  });
}

hsa_status_t hsa_iterate_agents(HsaAgentVisitor visitor, void* user) {
  return iterate(__func__, visitor, user, [](Runtime& state) {
    std::vector agents{agent_of(kCpu)};
    for (const int device : state.hsa_devices) agents.push_back(agent_of(device));
    return agents;
  });
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, unsigned attribute, void* data) {
  return hsa_call(__func__, [&](Runtime& state) {
    const int device = state.device_of(agent);
    device == kCpu ? answer_for_cpu(attribute, data) : answer_for_gpu(state, device, attribute, data);
  });
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent, HsaPoolVisitor visitor, void* user) {
  return iterate(__func__, visitor, user,
                 [&](Runtime& state) { return state.pools_of(state.device_of(agent)); });
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool, unsigned attribute, void* data) {
  return hsa_call(__func__,
                  [&](Runtime& state) { answer_for_pool(state, state.pool(pool), attribute, data); });
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent, hsa_amd_memory_pool_t pool,
                                                unsigned attribute, void* data) {
  return hsa_call(__func__, [&](Runtime& state) {
    require_argument(attribute == HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, "only ACCESS is simulated");
    store(data, access_of(state, state.device_of(agent), state.pool(pool)));
  });
}

}  // extern "C"
}  // namespace sim
