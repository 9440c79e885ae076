// The little that only HIP can do: wait for the program's own work, and tell whether memory is HIP's.
//
// Any call starts HIP, and before ROCm 7 replaces the thread's last error. These leave both as they were, and
// the current device too.
#pragma once

#include <map>
#include <optional>

#include "device/default_stream.hpp"
#include "device/rocm/hsa.hpp"

namespace mpimedic::device::rocm::hip {

const char* name_of_error(int code);
// An illegal address, and a failed launch.
inline constexpr std::array kernel_faults{700, 719};
inline constinit Library library("libamdhip64", name_of_error, kernel_faults);

template <class... Parameters>
using Uses = const Function<library, int(Parameters...)>;

inline constinit const Function<library, const char*(int)> error_name("hipGetErrorName");
inline constinit Uses<> peek_at_last_error("hipPeekAtLastError");
inline constinit Uses<> take_last_error("hipGetLastError");
inline constinit Uses<int*> get_device("hipGetDevice");
inline constinit Uses<int> set_device("hipSetDevice");
inline constinit Uses<> device_synchronize("hipDeviceSynchronize");
inline constinit Uses<PointerAttributes*, std::uintptr_t> pointer_attributes("hipPointerGetAttributes");
inline constinit Uses<std::uintptr_t*, std::size_t*, std::uintptr_t> address_range("hipMemGetAddressRange");
inline constinit Uses<char*, int, int> device_bus("hipDeviceGetPCIBusId");
inline constinit Uses<int*> exchange_capture_mode("hipThreadExchangeStreamCaptureMode");
inline constinit Uses<void**, unsigned> stream_create("hipStreamCreateWithFlags");
inline constinit Uses<void*> stream_destroy("hipStreamDestroy");
inline constinit Uses<void*, int*> stream_is_capturing("hipStreamIsCapturing");
inline constinit Uses<void**, unsigned> event_create("hipEventCreateWithFlags");
inline constinit Uses<void*> event_destroy("hipEventDestroy");
inline constinit Uses<void*, void*> event_record("hipEventRecord");
inline constinit Uses<void*> event_query("hipEventQuery");
inline constexpr StreamCalls<library> stream_calls{stream_create, stream_destroy, stream_is_capturing,
                                                   event_create,  event_destroy,  event_record,
                                                   event_query};

// Only the probe calls these.
inline constinit Uses<int*> device_count("hipGetDeviceCount");
inline constinit Uses<void**, std::size_t> allocate("hipMalloc");
inline constinit Uses<std::uintptr_t> release("hipFree");

// Whether HIP has a queue on any GPU. Otherwise it has no work, and may not have been started.
bool is_in_use();

// The rest needs `is_in_use`.

// Waits for the default streams of the memory's device and of the thread's, where a hipMemset or a hipMemcpy
// of it may still be in flight. Unlike CUDA's, HIP's attribute for that does not cover a copy from elsewhere.
class DefaultStreams {
 public:
  ~DefaultStreams();

  // False if the wait has reached its bound, and nothing if the memory is not HIP's.
  std::optional<bool> wait_for_writes_to(std::uintptr_t address);

 private:
  std::map<int, DefaultStreamMarker<stream_calls>> markers_;  // by device; empty unless overdue
};

// For the memory's device, or with 0 for the thread's. False if a graph capture forbids it.
bool wait_for_device(std::uintptr_t address);

bool is_on_current_device(std::uintptr_t address);

struct Mapping {
  AddressRange range;
  std::array<char, 32> bus{};  // of its GPU
};

// Nothing for memory that is not HIP's.
std::optional<Mapping> mapping_around(std::uintptr_t address);

}  // namespace mpimedic::device::rocm::hip
