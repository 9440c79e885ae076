// HSA's types and constants, under AMD's names, so that the build needs no ROCm. Those in a table called
// NEWER are not in the headers of ROCm 5.2. Where a header has an enum, a parameter here may be a number.
#pragma once

#include <cstddef>
#include <cstdint>

#define HSA_SIM_STATUSES(X)                                                           \
  X(HSA_STATUS_SUCCESS, 0, "no error")                                                \
  X(HSA_STATUS_INFO_BREAK, 1, "a callback ended the iteration")                       \
  X(HSA_STATUS_ERROR_INVALID_MEMORY_POOL, 40, "the memory pool is invalid")           \
  X(HSA_STATUS_ERROR, 0x1000, "a generic error")                                      \
  X(HSA_STATUS_ERROR_INVALID_ARGUMENT, 0x1001, "an argument is invalid")              \
  X(HSA_STATUS_ERROR_INVALID_ALLOCATION, 0x1003, "the allocation is invalid")         \
  X(HSA_STATUS_ERROR_INVALID_AGENT, 0x1004, "the agent is invalid")                   \
  X(HSA_STATUS_ERROR_INVALID_SIGNAL, 0x1006, "the signal is invalid")                 \
  X(HSA_STATUS_ERROR_OUT_OF_RESOURCES, 0x1008, "out of resources")                    \
  X(HSA_STATUS_ERROR_NOT_INITIALIZED, 0x100B, "the runtime has not been initialised") \
  X(HSA_STATUS_ERROR_INVALID_EXECUTABLE, 0x1011, "the executable is invalid")         \
  X(HSA_STATUS_ERROR_INVALID_SYMBOL_NAME, 0x1013, "there is no symbol of that name")

#define HSA_SIM_CONSTANTS(X)                              \
  X(HSA_SYSTEM_INFO_VERSION_MAJOR, 0)                     \
  X(HSA_SYSTEM_INFO_VERSION_MINOR, 1)                     \
  X(HSA_SYSTEM_INFO_TIMESTAMP, 2)                         \
  X(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, 3)               \
  X(HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT, 4)                   \
  X(HSA_SYSTEM_INFO_ENDIANNESS, 5)                        \
  X(HSA_SYSTEM_INFO_MACHINE_MODEL, 6)                     \
  X(HSA_AMD_SYSTEM_INFO_BUILD_VERSION, 0x200)             \
  X(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED, 0x201)             \
  X(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT, 0x202) \
  X(HSA_EXTENSION_AMD_LOADER, 0x201)                      \
  X(HSA_AGENT_INFO_NAME, 0)                               \
  X(HSA_AGENT_INFO_VENDOR_NAME, 1)                        \
  X(HSA_AGENT_INFO_FEATURE, 2)                            \
  X(HSA_AGENT_INFO_WAVEFRONT_SIZE, 6)                     \
  X(HSA_AGENT_INFO_NODE, 16)                              \
  X(HSA_AGENT_INFO_DEVICE, 17)                            \
  X(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, 0xA002)        \
  X(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID, 0xA004)            \
  X(HSA_AMD_AGENT_INFO_BDFID, 0xA006)                     \
  X(HSA_AMD_AGENT_INFO_PRODUCT_NAME, 0xA009)              \
  X(HSA_AMD_AGENT_INFO_DOMAIN, 0xA00F)                    \
  X(HSA_AMD_AGENT_INFO_UUID, 0xA011)                      \
  X(HSA_DEVICE_TYPE_CPU, 0)                               \
  X(HSA_DEVICE_TYPE_GPU, 1)                               \
  X(HSA_AMD_MEMORY_POOL_INFO_SEGMENT, 0)                  \
  X(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, 1)             \
  X(HSA_AMD_MEMORY_POOL_INFO_SIZE, 2)                     \
  X(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, 5)    \
  X(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE, 6)    \
  X(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT, 7)  \
  X(HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL, 15)       \
  X(HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE, 16)          \
  X(HSA_AMD_SEGMENT_GLOBAL, 0)                            \
  X(HSA_AMD_SEGMENT_GROUP, 3)                             \
  X(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT, 1)      \
  X(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, 2)      \
  X(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, 4)    \
  X(HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, 0)             \
  X(HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED, 0)          \
  X(HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT, 1)     \
  X(HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT, 2)  \
  X(HSA_EXT_POINTER_TYPE_UNKNOWN, 0)                      \
  X(HSA_EXT_POINTER_TYPE_HSA, 1)                          \
  X(HSA_EXT_POINTER_TYPE_LOCKED, 2)                       \
  X(HSA_EXT_POINTER_TYPE_IPC, 4)                          \
  X(HSA_SIGNAL_CONDITION_EQ, 0)                           \
  X(HSA_SIGNAL_CONDITION_NE, 1)                           \
  X(HSA_SIGNAL_CONDITION_LT, 2)                           \
  X(HSA_SIGNAL_CONDITION_GTE, 3)                          \
  X(HSA_WAIT_STATE_BLOCKED, 0)                            \
  X(HSA_WAIT_STATE_ACTIVE, 1)                             \
  X(hsaHostToHost, 0)                                     \
  X(hsaHostToDevice, 1)                                   \
  X(hsaDeviceToHost, 2)                                   \
  X(hsaDeviceToDevice, 3)

#define HSA_SIM_NEWER_CONSTANTS(X)           \
  X(HSA_AMD_AGENT_INFO_MEMORY_AVAIL, 0xA015) \
  X(HSA_EXT_POINTER_TYPE_RESERVED_ADDR, 5)

namespace sim {

#define HSA_SIM_ENUMERATOR(name, value, ...) name = (value),
enum hsa_status_t : int { HSA_SIM_STATUSES(HSA_SIM_ENUMERATOR) };  // NOLINT(readability-identifier-naming)
enum HsaConstant : unsigned {
  HSA_SIM_CONSTANTS(HSA_SIM_ENUMERATOR) HSA_SIM_NEWER_CONSTANTS(HSA_SIM_ENUMERATOR)
};
#undef HSA_SIM_ENUMERATOR

using std::size_t;
// HSA_EXT_POINTER_TYPE_HSA_VMEM, of ROCm 7.
constexpr unsigned kHsaPointerTypeMapped = 6;

using hsa_signal_value_t = std::int64_t;

// NOLINTBEGIN(readability-identifier-naming)
struct hsa_agent_t {
  std::uint64_t handle;
};
struct hsa_signal_t {
  std::uint64_t handle;
};
struct hsa_executable_t {
  std::uint64_t handle;
};
struct hsa_executable_symbol_t {
  std::uint64_t handle;
};
struct hsa_amd_memory_pool_t {
  std::uint64_t handle;
};
struct hsa_amd_ipc_memory_t {
  std::uint32_t handle[8];
};
struct hsa_dim3_t {
  std::uint32_t x, y, z;
};

struct hsa_pitched_ptr_t {
  void* base;
  size_t pitch, slice;
};

struct hsa_amd_pointer_info_t {
  std::uint32_t size;
  unsigned type;
  void* agentBaseAddress;
  void* hostBaseAddress;
  size_t sizeInBytes;
  void* userData;
  hsa_agent_t agentOwner;
  std::uint32_t global_flags;
};

using HsaAgentVisitor = hsa_status_t (*)(hsa_agent_t, void*);
using HsaPoolVisitor = hsa_status_t (*)(hsa_amd_memory_pool_t, void*);
using HsaExecutableVisitor = hsa_status_t (*)(hsa_executable_t, void*);
using HsaAllocator = void* (*)(size_t);
using hsa_amd_deallocation_callback_t = void (*)(void*, void*);

struct hsa_ven_amd_loader_1_03_pfn_t {
  void* not_simulated[6];
  hsa_status_t (*hsa_ven_amd_loader_iterate_executables)(HsaExecutableVisitor, void*);
};
// NOLINTEND(readability-identifier-naming)

}  // namespace sim
