// The part of Level Zero that mpimedic uses. A test compares it with the real ze_api.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mpimedic::device::level_zero {

enum Result : int {
  success = 0,
  not_ready = 1,
  device_lost = 0x70000001,
  out_of_host_memory = 0x70000002,
  out_of_device_memory = 0x70000003,
  uninitialized = 0x78000001,
  unsupported_version = 0x78000002,
  unsupported_feature = 0x78000003,
  invalid_argument = 0x78000004,
  unknown_error = 0x7ffffffe,
};

// How each of the structures below begins.
template <int type>
struct Header {
  int structure_type = type;
  void* next = nullptr;
};

inline constexpr unsigned init_gpu_only = 1;
inline constexpr int handle_type_driver = 0;
inline constexpr int device_type_gpu = 1;
inline constexpr unsigned group_computes = 1, group_copies = 2;
inline constexpr int queue_asynchronous = 2;
inline constexpr unsigned event_pool_host_visible = 1;
inline constexpr unsigned event_scope_host = 4;

enum MemoryType : int { memory_unknown = 0, memory_device = 2, memory_shared = 3 };

struct DeviceProperties {
  Header<0x3> header;
  int type = 0;
  std::array<std::uint32_t, 19> unused{};
  std::array<std::uint64_t, 2> uuid{};
  std::array<char, 256> name{};
};

struct QueueGroupProperties {
  Header<0x6> header;
  unsigned flags = 0;
  std::size_t max_fill_pattern = 0;
  std::uint32_t queues = 0;
};

struct PciProperties {
  Header<0x10008> header;
  std::uint32_t domain = 0, bus = 0, device = 0, function = 0;
  std::array<std::int64_t, 2> speed{};
};

struct ContextDescription {
  Header<0xd> header;
  unsigned flags = 0;
};

struct QueueDescription {
  Header<0xe> header;
  std::uint32_t group = 0, index = 0;
  unsigned flags = 0;
  int mode = queue_asynchronous;
  int priority = 0;
};

struct EventPoolDescription {
  Header<0x10> header;
  unsigned flags = event_pool_host_visible;
  std::uint32_t count = 0;
};

struct EventDescription {
  Header<0x11> header;
  std::uint32_t index = 0;
  unsigned signal_scope = event_scope_host, wait_scope = event_scope_host;
};

struct DeviceMemoryDescription {
  Header<0x15> header;
  unsigned flags = 0;
  std::uint32_t ordinal = 0;
};

struct HostMemoryDescription {
  Header<0x16> header;
  unsigned flags = 0;
};

struct AllocationProperties {
  Header<0x17> header;
  MemoryType type = memory_unknown;
  std::uint64_t id = 0;
  std::uint64_t page_size = 0;
};

// A depth of 0 means two dimensions.
struct Region {
  std::uint32_t x = 0, y = 0, z = 0;
  std::uint32_t width = 0, height = 0, depth = 0;
};

// A driver refuses a caller that is older than itself.
inline constexpr int any_version_1 = 0x1ffff;

struct DriverTable {
  int (*get_drivers)(std::uint32_t* count, void** drivers);
  std::array<void*, 255> others;  // each version has more
};

struct IpcHandle {
  std::array<std::int32_t, 16> words;
};

}  // namespace mpimedic::device::level_zero
