// The part of the CUDA driver API that mpimedic uses. A test compares it with the real cuda.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mpimedic::device::cuda {

enum Result : int {
  success = 0,
  not_initialized = 3,
  deinitialized = 4,
  stub_library = 34,
  no_device = 100,
  host_memory_not_registered = 713,
  capture_unsupported = 900,
  capture_invalidated = 901,
};

enum MemoryType : unsigned { memory_device = 2, memory_unified = 4 };

enum Attribute : int {
  attribute_context = 1,
  attribute_memory_type = 2,
  attribute_device_pointer = 3,
  attribute_sync_memops = 6,
  attribute_buffer_id = 7,
  attribute_is_managed = 8,
  attribute_device_ordinal = 9,
  attribute_ipc_capable = 10,
  attribute_range_start = 11,
  attribute_range_size = 12,
  attribute_handle_types = 14,
  attribute_pool = 17,
  attribute_mapping_size = 18,
  attribute_mapping_start = 19,
};

inline constexpr int concurrent_managed_access = 89;  // an attribute of a device
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr int capture_mode_relaxed = 2;
inline constexpr unsigned attach_global = 1;
inline constexpr unsigned host_register_portable = 1;
inline constexpr unsigned ipc_lazy_peer_access = 1;
inline constexpr unsigned location_device = 1, allocation_pinned = 1, access_read_write = 3;
inline constexpr unsigned granularity_minimum = 0;

struct Location {
  unsigned type = location_device;
  int id = 0;
};

struct PhysicalProperties {
  unsigned type = allocation_pinned;
  unsigned handle_types = 0;
  Location location;
  void* windows_attributes = nullptr;
  std::array<unsigned char, 8> flags{};
};

struct Access {
  Location location;
  unsigned flags = access_read_write;
};

struct IpcHandle {
  std::array<std::uint64_t, 8> words;
};

struct Uuid {
  std::array<std::uint64_t, 2> words;
};

struct Side2D {
  std::size_t x = 0, y = 0;
  MemoryType type = memory_unified;
  void* host = nullptr;
  std::uintptr_t device = 0;
  void* array = nullptr;
  std::size_t pitch = 0;
};

struct Copy2D {
  Side2D from, to;
  std::size_t width, height;
};

struct Side3D {
  std::size_t x = 0, y = 0, z = 0, level = 0;
  MemoryType type = memory_unified;
  void* host = nullptr;
  std::uintptr_t device = 0;
  void* array = nullptr;
  void* reserved = nullptr;
  std::size_t pitch = 0, height = 0;
};

struct Copy3D {
  Side3D from, to;
  std::size_t width, height, depth;
};

}  // namespace mpimedic::device::cuda
