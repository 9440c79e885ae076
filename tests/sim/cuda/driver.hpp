// The state of the simulated CUDA driver, and the gate that its calls pass.
#pragma once

#include <memory>
#include <vector>

#include "../core/capture.hpp"
#include "../core/context.hpp"
#include "../core/handle_table.hpp"
#include "../core/state.hpp"
#include "../cuda_calls.hpp"
#include "costs.hpp"
#include "job.hpp"
#include "ptx/program.hpp"
#include "traffic.hpp"

namespace sim {

#define CUDA_SIM_DECLARE(name, ...) extern "C" CUresult name(__VA_ARGS__);
CUDA_SIM_CALLS(CUDA_SIM_DECLARE)
#undef CUDA_SIM_DECLARE

constexpr size_t kGpuPageBytes = size_t{2} << 20;
constexpr size_t kAllocationAlignment = 512;
constexpr size_t kMaxPitch = 0x7fffffff;
constexpr unsigned kMaxThreadsPerBlock = 1024;

struct Module {
  std::shared_ptr<Context> context;
  std::map<std::string, CUfunction> functions;
  std::map<std::string, CUdeviceptr> variables;
};

struct Function {
  std::shared_ptr<Context> context;
  std::shared_ptr<const ptx::Kernel> kernel;
  bool looked_up = false;
  bool launched = false;
  std::shared_ptr<TrafficHistory> history = std::make_shared<TrafficHistory>();
};

// It cannot be launched, so it keeps nothing of the captured work.
struct Graph {};

struct PrimaryContext {
  CUcontext handle = nullptr;
  int retained = 0;
};

struct Driver final : State {
  Driver();
  size_t live_streams() override { return streams.size(); }
  bool is_started() const { return initialised; }

  bool initialised = false;
  Job* job = nullptr;
  std::vector<PrimaryContext> primaries;
  // Null while a context is destroyed or a primary one inactive.
  HandleTable<CUcontext, std::shared_ptr<Context>> contexts{{CUDA_ERROR_INVALID_CONTEXT, "no such context"}};
  HandleTable<CUstream, StreamRef> streams{{CUDA_ERROR_INVALID_HANDLE, "no such stream, or no longer"}};
  HandleTable<CUevent, Event> events{{CUDA_ERROR_INVALID_HANDLE, "no such event, or no longer"}};
  HandleTable<CUmodule, Module> modules{{CUDA_ERROR_INVALID_HANDLE, "no such module, or no longer"}};
  HandleTable<CUfunction, Function> functions{{CUDA_ERROR_INVALID_HANDLE, "no such kernel, or no longer"}};
  HandleTable<CUgraph, Graph> graphs{{CUDA_ERROR_INVALID_VALUE, "no such graph, or no longer"}};
  HandleTable<std::byte*, PhysicalMemory> physical_memory{
      {CUDA_ERROR_INVALID_VALUE, "no such memory handle"}};
  Captures captures;

  void require_device(CUdevice device) const;
  void start_context(CUcontext handle, CUdevice device);
  // Ends all that the context owns. Pool memory belongs to the device, and stays.
  void end_context(CUcontext handle);
  const std::shared_ptr<Context>& live_context(CUcontext handle);
  const std::shared_ptr<Context>& current_context();
  // The stream must belong to the current context.
  StreamRef find_stream(CUstream handle);
  // The same, for a call that uses the stream.
  StreamRef stream(CUstream handle);
  // The current context, for a call that a graph capture may forbid.
  std::shared_ptr<Context> context_for_unsafe_call();
  // Such a call that also waits for all work of the current context, and of `owner`. It gives up the lock.
  void wait_for_device(CUcontext owner = nullptr);
  // Counts work that is being queued, if it needs the compute engine.
  void count_engine_use(const StreamRef& queue, const Cost& cost);
  // The modelled time of a call that queues nothing.
  void spend(double microseconds) const;
};

Driver& driver();

inline bool is_default_stream(CUstream handle) { return address_of(handle) <= kPerThreadStream; }

class ContextStack {
 public:
  CUcontext top() const { return depth_ == 0 ? nullptr : entries_[depth_ - 1]; }
  void push(CUcontext context);
  CUcontext pop();

 private:
  static constexpr size_t kCapacity = 64;
  CUcontext entries_[kCapacity] = {};
  size_t depth_ = 0;
};

// It has no destructor, since programs call the driver from exit handlers.
ContextStack& context_stack();

template <class Body, class Abandon>
CUresult early_driver_call(const char* call, Body body, Abandon abandon) {
  return static_cast<CUresult>(run_call(driver(), call, body, abandon));
}

// The same for a call that needs cuInit first, as nearly all do.
template <class Body, class Abandon = decltype(&leave_as_is)>
CUresult driver_call(const char* call, Body body, Abandon abandon = leave_as_is) {
  constexpr Error too_early{CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called"};
  return static_cast<CUresult>(run_call_once_started(driver(), call, too_early, body, abandon));
}

}  // namespace sim
