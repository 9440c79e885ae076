// The state of the simulated Level Zero driver, and the gate that its calls pass.
#pragma once

#include <set>

#include "../core/handle_table.hpp"
#include "../core/signal.hpp"
#include "ze_api.hpp"

namespace sim {

constexpr uint32_t kApiVersion = 0x1000e;
constexpr uint64_t kForever = UINT64_MAX;

struct QueueGroup {
  uint32_t flags;
  size_t longest_pattern;
};

// Each has one queue.
constexpr QueueGroup kQueueGroups[] = {
    {ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY, 128},
    {ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY, 1}};

struct Command {
  std::function<Work()> submit{};  // counts it, and gives its work; may be empty
  std::vector<SignalRef> awaited{};
  SignalRef event{};
  bool follows_earlier = false;
  bool holds_up_later = false;
};

// What has been given to a queue or to an immediate list.
class Submissions {
 public:
  void add(const Command& command);
  // It is sent when all that has been added so far has run.
  SignalRef end();

 private:
  std::vector<SignalRef> unfinished_;
  SignalRef barrier_;
};

struct Queue {
  ze_context_handle_t context;
  int device;
  uint32_t group;
  bool is_synchronous = false;
  Submissions submissions{};
};

// Only an immediate list uses the submissions, and only a regular one records.
struct CommandList : Queue {
  bool is_immediate = false;
  bool is_in_order = false;
  bool is_closed = false;
  std::vector<Command> recorded{};
};

struct ZeContext {
  std::set<int> devices;
};

struct EventPool {
  ze_context_handle_t context;
  bool is_host_visible;
  uint32_t count;
  std::set<uint32_t> taken{};
};

struct ZeEvent {
  ze_event_pool_handle_t pool;
  uint32_t index;
  SignalRef signal;
};

struct Fence {
  ze_command_queue_handle_t queue;
  SignalRef signal;
};

struct LevelZero final : State {
  LevelZero();
  size_t live_streams() override;
  bool is_started() const { return started; }

  bool started = false;
  bool has_opaque_handles = false;
  std::vector<int> devices;  // those that ZE_AFFINITY_MASK leaves
  uint64_t migrations_to_host = 0;
  Tasks tasks{Tasks::Sending::zeroes, settings.quirk};

  static constexpr int kNoSuch = ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
  HandleTable<ze_context_handle_t, ZeContext> contexts{{kNoSuch, "no such context, or no longer"}};
  HandleTable<ze_command_queue_handle_t, Queue> queues{{kNoSuch, "no such queue, or no longer"}};
  HandleTable<ze_command_list_handle_t, CommandList> lists{{kNoSuch, "no such list, or no longer"}};
  HandleTable<ze_fence_handle_t, Fence> fences{{kNoSuch, "no such fence, or no longer"}};
  HandleTable<ze_event_pool_handle_t, EventPool> pools{{kNoSuch, "no such event pool, or no longer"}};
  HandleTable<ze_event_handle_t, ZeEvent> events{{kNoSuch, "no such event, or no longer"}};

  void start();
  int device_of(ze_device_handle_t handle) const;
  // The same, for a device that must belong to the context.
  int device_in(ze_context_handle_t context, ze_device_handle_t handle);
  // Null for pageable memory. Any context sees any allocation, but for a quirk.
  Allocation* find(ze_context_handle_t context, Address address);
  // Runs what the signal needs. False if the time is over. With no time it is a query. It gives up the lock.
  bool wait(const SignalRef& signal, uint64_t nanoseconds);
};

LevelZero& level_zero();

inline ze_driver_handle_t the_driver() { return reinterpret_cast<ze_driver_handle_t>(0xd00); }
inline ze_device_handle_t handle_of(int device) {
  return reinterpret_cast<ze_device_handle_t>(Address{0xd10} + device);
}
inline ContextHandle owner_for(ze_context_handle_t context) {
  return reinterpret_cast<ContextHandle>(context);
}

inline void require_driver(ze_driver_handle_t handle) {
  require(handle == the_driver(), LevelZero::kNoSuch, "no such driver");
}

// As pointee(), with Level Zero's own error.
template <class T>
T& given(T* argument) {
  if (argument == nullptr) throw Error{ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a pointer argument is null"};
  return *argument;
}

int ze_result_from(int code);

template <class Body>
ze_result_t early_ze_call(const char* call, Body body) {
  return static_cast<ze_result_t>(run_call(level_zero(), call, body, leave_as_is, ze_result_from));
}

template <class Body, class Abandon = decltype(&leave_as_is)>
ze_result_t ze_call(const char* call, Body body, Abandon abandon = leave_as_is) {
  constexpr Error too_early{ZE_RESULT_ERROR_UNINITIALIZED, "zeInit has not been called"};
  return static_cast<ze_result_t>(
      run_call_once_started(level_zero(), call, too_early, body, abandon, ze_result_from));
}

}  // namespace sim
