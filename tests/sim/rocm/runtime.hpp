// The state that the simulated HSA and HIP share, and the gates that their calls pass. A device's number is
// the machine's, whatever the visibility variables say, unless it is called an ordinal.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "../core/capture.hpp"
#include "../core/handle_table.hpp"
#include "../core/signal.hpp"
#include "hip_table.hpp"
#include "hsa_api.hpp"

namespace sim {

constexpr int kCpu = -1;
constexpr std::uint64_t kAllDevices = ~std::uint64_t{0};
constexpr size_t kHipAlignment = 256;
constexpr const char* kArchitecture = "gfx90a";
constexpr const char* kProductName = "Simulated AMD GPU (mpimedic test double)";

inline std::uint64_t bit_of(int device) { return device == kCpu ? 0 : std::uint64_t{1} << device; }
inline hsa_agent_t agent_of(int device) { return {0xa000 + static_cast<std::uint64_t>(device + 1) * 0x100}; }
inline int pci_bus_of(int device) { return device + 0x41; }
inline bool is_from_pool(const Allocation* found) {
  return found != nullptr &&
         (found->kind == Kind::device || found->kind == Kind::pool || found->kind == Kind::pinned);
}
inline bool can_reach(int device, const Allocation& memory) {
  const bool owns = memory.device == device && (memory.kind == Kind::device || memory.kind == Kind::pool);
  return owns || (memory.peers & bit_of(device)) != 0;
}
// Its 16 digits.
std::string uuid_of(int device);

struct Pool {
  int device;
  unsigned segment;
  unsigned flags;
};

struct DeallocationCallback {
  hsa_amd_deallocation_callback_t function;
  void* pointer;
  void* user;
};

struct HipEvent : Event {
  bool is_timed = true;
  double recorded_at = 0;
};

// It cannot be launched, so it keeps nothing of the captured work.
struct HipGraph {};

struct Runtime final : State {
  Runtime();
  size_t live_streams() override { return streams.size(); }
  bool is_started() const { return hsa_references > 0; }

  int version = 6;

  int hsa_references = 0;
  bool has_sdma = true;
  std::vector<int> hsa_devices;
  HandleTable<std::byte*, SignalRef> signals{
      {HSA_STATUS_ERROR_INVALID_SIGNAL, "no such signal, or no longer"}};
  Tasks tasks{Tasks::Sending::decrements, settings.quirk};
  std::multimap<Address, Address> locks;                   // the agent addresses, by host address
  std::multimap<Address, DeallocationCallback> callbacks;  // by base
  std::vector<Address> pending_frees;                      // until the call ends

  bool hip_started = false;
  std::uint64_t devices_with_queue = 0;
  bool has_own_executable = false;                   // the program's, without HIP
  std::vector<int> hip_devices;                      // by ordinal
  std::map<int, std::shared_ptr<Context>> contexts;  // by device
  HandleTable<hipStream_t, StreamRef> streams{{hipErrorContextIsDestroyed, "no such stream, or no longer"}};
  HandleTable<hipEvent_t, HipEvent> events{{kInvalidHandle, "no such event, or no longer"}};
  HandleTable<hipGraph_t, HipGraph> graphs{{kInvalidValue, "no such graph, or no longer"}};
  HandleTable<hipMemGenericAllocationHandle_t, PhysicalMemory> physical_memory{
      {kInvalidValue, "no such memory handle"}};
  Captures captures;

  void start_hsa();
  int device_of(hsa_agent_t agent) const;
  // Each agent's, in the order in which they are listed.
  std::vector<hsa_amd_memory_pool_t> pools_of(int device) const;
  Pool pool(hsa_amd_memory_pool_t handle) const;

  // Gives the agent address.
  Address lock(Address host, size_t bytes, std::uint64_t devices, ContextHandle context = nullptr);
  // The lock that holds this host address, or null.
  Allocation* lock_around(Address host);
  // The allocation at an address, or else that lock.
  Allocation* find_or_lock(Address address);
  Address attach(const IpcName& name, int device, ContextHandle context);
  void detach(Address base);
  // Memory is freed when the call ends, since its callbacks run without the lock.
  void free_soon(const Allocation& allocation) { pending_frees.push_back(allocation.base); }
  void finish_frees();

  void start_hip();
  int device_at(int ordinal) const;
  const std::shared_ptr<Context>& current_context();
  // Unlike CUDA's, a stream may be used whatever the current device.
  StreamRef find_stream(hipStream_t handle);
  // The same, for a call that uses the stream.
  StreamRef stream(hipStream_t handle);
  // It gives up the lock.
  void wait_for_device(int device);
};

Runtime& runtime();

// It has no destructor, since programs call HIP from exit handlers.
struct HipThread {
  int ordinal = 0;
  hipError_t last_error = hipSuccess;
};

HipThread& hip_thread();

inline bool is_default_stream(hipStream_t handle) { return address_of(handle) <= kHipStreamPerThread; }

int hsa_status_from(int code);

template <class Body, class Abandon = decltype(&leave_as_is)>
hsa_status_t hsa_call(const char* call, Body body, Abandon abandon = leave_as_is) {
  constexpr Error too_early{HSA_STATUS_ERROR_NOT_INITIALIZED, "hsa_init has not been called"};
  const auto whole_body = [&](Runtime& state) {
    body(state);
    state.finish_frees();
  };
  return static_cast<hsa_status_t>(
      run_call_once_started(runtime(), call, too_early, whole_body, abandon, hsa_status_from));
}

// Makes it the thread's last error, as far as this version of HIP does.
hipError_t remember(int result);

template <class Body, class Abandon = decltype(&leave_as_is)>
int unremembered_hip_call(const char* call, Body body, Abandon abandon = leave_as_is) {
  const auto started_body = [&](Runtime& state) {
    state.start_hip();
    body(state);
    state.finish_frees();
  };
  return run_call(runtime(), call, started_body, abandon);
}

template <class Body, class Abandon = decltype(&leave_as_is)>
hipError_t hip_call(const char* call, Body body, Abandon abandon = leave_as_is) {
  return remember(unremembered_hip_call(call, body, abandon));
}

}  // namespace sim
