// The parts of HSA and of HIP that mpimedic uses. A test compares them with the real headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mpimedic::device::rocm {

enum Status : int { success = 0, info_break = 1, not_initialized = 0x100b, no_such_symbol = 0x1013 };

// Each is a struct of one such number, which is passed alike.
using Agent = std::uint64_t;
using Signal = std::uint64_t;
using Pool = std::uint64_t;
using Executable = std::uint64_t;

inline constexpr int system_version_major = 0;

enum AgentAttribute : int {
  agent_name = 0,
  agent_device_type = 17,
  agent_bdf = 0xa006,
  agent_product_name = 0xa009,
  agent_pci_domain = 0xa00f,
  agent_uuid = 0xa011,
  agent_memory_available = 0xa015,  // not in ROCm 5.2
};

enum DeviceType : int { device_cpu = 0, device_gpu = 1 };

enum PoolAttribute : int { pool_segment = 0, pool_global_flags = 1, pool_can_allocate = 5 };
inline constexpr int segment_global = 0;
inline constexpr unsigned pool_coarse_grained = 4;

// Later versions have more.
enum PointerType : int {
  pointer_unknown = 0,
  pointer_allocated = 1,
  pointer_locked = 2,
  pointer_reserved = 5,  // from ROCm 7
};

// Later versions append to it, and fill in `size` bytes.
struct PointerInfo {
  std::uint32_t size = sizeof(PointerInfo);
  PointerType type = pointer_unknown;
  std::uintptr_t agent_base = 0;
  std::uintptr_t host_base = 0;
  std::size_t bytes = 0;
  void* user_data = nullptr;
  Agent owner = 0;
};

struct PitchedPointer {
  std::uintptr_t base;
  std::size_t pitch, slice;
};

struct Dim3 {
  std::uint32_t x = 0, y = 0, z = 0;
};

enum CopyDirection : int { host_to_device = 1, device_to_host = 2, device_to_device = 3 };

inline constexpr int condition_less = 2;
inline constexpr int wait_active = 1;

struct IpcHandle {
  std::array<std::uint32_t, 8> words;
};

inline constexpr std::uint16_t extension_loader = 0x201;

// Version 1.03 of that extension.
struct LoaderTable {
  std::array<void*, 6> others;
  int (*iterate_executables)(int (*visit)(Executable, void*), void* data);
};

namespace hip {

enum Result : int { success = 0, no_device = 100, capture_unsupported = 900, capture_invalidated = 901 };

inline constexpr int capture_mode_relaxed = 2;

// The meaning of `type` differs between versions.
struct PointerAttributes {
  int type = 0;
  int device = 0;
  void* device_pointer = nullptr;
  void* host_pointer = nullptr;
  int is_managed = 0;
  unsigned flags = 0;
};

}  // namespace hip
}  // namespace mpimedic::device::rocm
