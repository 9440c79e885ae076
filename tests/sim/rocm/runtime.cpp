#include "runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "../core/control_calls.hpp"

namespace sim {
namespace {

constexpr unsigned kFine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
                   kCoarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;

std::vector<Pool> pool_list(int device) {
  if (device != kCpu)
    return {{device, HSA_AMD_SEGMENT_GLOBAL, kCoarse},
            {device, HSA_AMD_SEGMENT_GLOBAL, kFine},
            {device, HSA_AMD_SEGMENT_GROUP, 0}};
  return {{kCpu, HSA_AMD_SEGMENT_GLOBAL, kFine},
          {kCpu, HSA_AMD_SEGMENT_GLOBAL, kFine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT},
          {kCpu, HSA_AMD_SEGMENT_GLOBAL, kCoarse}};
}

Settings rocm_settings() {
  Settings settings({kHostPageBytes, kHipAlignment});
  settings.read_switch("CPU_ACCESS", settings.cpu_access);
  settings.read_quirk(Quirk::wrong_range);
  return settings;
}

// The list has places in `devices`, or UUIDs. It ends at the first entry that names no further device.
std::vector<int> chosen_from(const std::vector<int>& devices, const char* list) {
  if (list == nullptr) return devices;
  std::vector<int> chosen;
  for (const std::string_view entry : split_at_commas(list)) {
    auto found = std::ranges::find_if(devices, [&](int device) { return entry == "GPU-" + uuid_of(device); });
    if (int place = 0; parse_number(entry, 0, static_cast<int>(devices.size()) - 1, place))
      found = devices.begin() + place;
    if (found == devices.end() || std::ranges::count(chosen, *found) > 0) break;
    chosen.push_back(*found);
  }
  return chosen;
}

const char* unless_empty(const char* text) { return text != nullptr && *text != '\0' ? text : nullptr; }

template <class Read>
auto under_lock(Read read) {
  const std::lock_guard lock(runtime().mutex);
  return runtime().*read;
}

}  // namespace

const Vendor& vendor() {
  static constexpr std::string_view calls[] = {HSA_SIM_CALLS(SIM_CALL_NAME) HSA_SIM_VALUE_CALLS(SIM_CALL_NAME)
                                                   HIP_SIM_ERROR_CALLS(SIM_CALL_NAME)};
  static constexpr Vendor amd{"hip-sim", "HIP_SIM_", calls, 9999};
  return amd;
}

SIM_DEFINE_CONTROL_CALLS(hipSim)

extern "C" {

int hipSimHipStarted() { return under_lock(&Runtime::hip_started); }
int hipSimHipHasQueue() { return under_lock(&Runtime::devices_with_queue) != 0; }
int hipSimHsaReferences() { return under_lock(&Runtime::hsa_references); }

#define HIP_SIM_ADDRESS(name, ...) name,
const HipTable hipSimTable{HIP_SIM_ALL_CALLS(HIP_SIM_ADDRESS)};
#undef HIP_SIM_ADDRESS

}  // extern "C"

Runtime& runtime() {
  // Never destroyed: exit handlers and other threads may still call.
  static auto* const state = new Runtime;
  return *state;
}

State& core_state() { return runtime(); }

HipThread& hip_thread() {
  thread_local HipThread thread;
  return thread;
}

hipError_t remember(int result) {
  const auto error = static_cast<hipError_t>(result);
  if (runtime().version < 7 || (error != hipSuccess && error != hipErrorNotReady))
    hip_thread().last_error = error;
  return error;
}

int hsa_status_from(int code) {
  switch (code) {
    case kInvalidValue:
    case kInvalidHandle: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    case kOutOfMemory: return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    case hipErrorNotInitialized: return HSA_STATUS_ERROR_NOT_INITIALIZED;
    default: return code > 100 && code < HSA_STATUS_ERROR ? HSA_STATUS_ERROR : code;
  }
}

std::string uuid_of(int device) {
  char digits[17];
  std::snprintf(digits, sizeof digits, "51d0000000000a%02x", device & 0xff);
  return digits;
}

Runtime::Runtime() : State(rocm_settings()) {
  settings.read("VERSION", "5, 6 or 7", [&](const char* text) { return parse_number(text, 5, 7, version); });
}

void Runtime::start_hsa() {
  require_argument(settings.valid, "a HIP_SIM_ variable is malformed");
  require(settings.devices > 0, kOutOfMemory, "HIP_SIM_DEVICES is 0");
  if (hsa_references++ > 0) return;
  std::vector<int> all(settings.devices);
  std::iota(all.begin(), all.end(), 0);
  hsa_devices = chosen_from(all, std::getenv("ROCR_VISIBLE_DEVICES"));
  const char* sdma = std::getenv("HSA_ENABLE_SDMA");
  has_sdma = sdma == nullptr || std::string_view(sdma) != "0";
}

int Runtime::device_of(hsa_agent_t agent) const {
  if (agent.handle == agent_of(kCpu).handle) return kCpu;
  for (const int device : hsa_devices) {
    if (agent.handle == agent_of(device).handle) return device;
  }
  throw Error{HSA_STATUS_ERROR_INVALID_AGENT, "no such agent"};
}

std::vector<hsa_amd_memory_pool_t> Runtime::pools_of(int device) const {
  std::vector<hsa_amd_memory_pool_t> handles(pool_list(device).size());
  for (size_t i = 0; i < handles.size(); ++i) handles[i].handle = agent_of(device).handle + 1 + i;
  return handles;
}

Pool Runtime::pool(hsa_amd_memory_pool_t handle) const {
  const std::uint64_t place = handle.handle % 0x100;
  require(place >= 1 && place <= pool_list(kCpu).size(), HSA_STATUS_ERROR_INVALID_MEMORY_POOL,
          "no such pool");
  return pool_list(device_of({handle.handle - place}))[place - 1];
}

Address Runtime::lock(Address host, size_t bytes, std::uint64_t devices, ContextHandle context) {
  Allocation& added = *memory.find(memory.alias_host(host, bytes, 0));
  added.peers = devices;
  added.context = context;
  return locks.emplace(host, added.base)->second;
}

Allocation* Runtime::lock_around(Address host) {
  for (auto entry = locks.upper_bound(host); entry != locks.begin();) {
    Allocation* locked = memory.find((--entry)->second);
    if (host - entry->first < locked->bytes) return locked;
  }
  return nullptr;
}

Allocation* Runtime::find_or_lock(Address address) {
  Allocation* found = memory.find(address);
  return found != nullptr ? found : lock_around(address);
}

Address Runtime::attach(const IpcName& name, int device, ContextHandle context) {
  require_argument(name.bytes > 0, "this is no IPC handle");
  require(name.process != getpid(), context != nullptr ? hipErrorInvalidContext : kInvalidValue,
          "a process cannot open its own handle");
  const Address base = memory.import(std::make_unique<SharedContents>(name), device, context);
  ++counters.ipc_opens;
  return base;
}

void Runtime::detach(Address base) {
  const Allocation& found = memory.starting_at(base);
  require_argument(found.kind == Kind::imported, "this is not another process's memory");
  free_soon(found);
  ++counters.ipc_closes;
}

void Runtime::finish_frees() {
  for (const Address base : std::exchange(pending_frees, {})) {
    while (const auto entry = callbacks.extract(base)) {
      mutex.unlock();
      entry.mapped().function(entry.mapped().pointer, entry.mapped().user);
      mutex.lock();
    }
    if (memory.starting_at(base).kind == Kind::registered)
      std::erase_if(locks, [&](const auto& entry) { return entry.second == base; });
    memory.release(base);
  }
}

void Runtime::start_hip() {
  if (!hip_started && settings.devices > 0) {
    start_hsa();
    const char* list = unless_empty(std::getenv("HIP_VISIBLE_DEVICES"));
    hip_devices =
        chosen_from(hsa_devices, list != nullptr ? list : unless_empty(std::getenv("CUDA_VISIBLE_DEVICES")));
  }
  hip_started = true;
  require(!hip_devices.empty(), hipErrorNoDevice, "there is no device, or none is visible");
  require(hsa_references > 0, hipErrorDeinitialized, "HSA was shut down once too often");
}

int Runtime::device_at(int ordinal) const {
  require(ordinal >= 0 && std::cmp_less(ordinal, hip_devices.size()), hipErrorInvalidDevice,
          "no such device");
  return hip_devices[ordinal];
}

const std::shared_ptr<Context>& Runtime::current_context() {
  const int device = device_at(hip_thread().ordinal);
  std::shared_ptr<Context>& context = contexts[device];
  if (!context)
    context = std::make_shared<Context>(reinterpret_cast<ContextHandle>(next_handle_value()), device,
                                        ++counters.contexts_created, nullptr);
  context->require_healthy();
  return context;
}

StreamRef Runtime::find_stream(hipStream_t handle) {
  if (!is_default_stream(handle)) return streams.at(handle);
  const std::shared_ptr<Context>& context = current_context();
  if (address_of(handle) != kHipStreamPerThread) return {context, context->legacy_stream()};
  devices_with_queue |= bit_of(context->device);
  return {context, context->stream_of_this_thread()};
}

StreamRef Runtime::stream(hipStream_t handle) {
  StreamRef found = find_stream(handle);
  found.context->require_healthy();
  if (found.is_legacy()) captures.admit_use_of_legacy_stream(*found.context);
  devices_with_queue |= bit_of(found.context->device);
  return found;
}

void Runtime::wait_for_device(int device) {
  captures.admit_unsafe_call();
  count_device_wait();
  if (const auto found = contexts.find(device); found != contexts.end())
    std::shared_ptr(found->second)->finish_all();
}

}  // namespace sim
