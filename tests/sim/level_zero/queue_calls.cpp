// Queues, lists, fences and events, and the waits for them.
#include "level_zero.hpp"

namespace sim {
namespace {

Queue queue_for(LevelZero& state, ze_context_handle_t context, ze_device_handle_t device, uint32_t group) {
  require_argument(group < std::size(kQueueGroups), "no such group of queues");
  return {context, state.device_in(context, device), group};
}

Queue queue_for(LevelZero& state, ze_context_handle_t context, ze_device_handle_t device,
                const ze_command_queue_desc_t& description) {
  require(description.mode <= ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, ZE_RESULT_ERROR_INVALID_ENUMERATION,
          "no such mode");
  require_argument(description.index == 0, "each group has one queue");
  Queue queue = queue_for(state, context, device, description.ordinal);
  queue.is_synchronous = description.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
  return queue;
}

SignalRef signal_for_host(LevelZero& state, ze_event_handle_t handle) {
  const ZeEvent& event = state.events.at(handle);
  require(state.pools.at(event.pool).is_host_visible, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
          "the event's pool is not host-visible");
  return event.signal;
}

// Waits for `find(state)`. An injected failure drops the work, unless this is only a query. NOT_READY is no
// error to explain.
template <class Find>
ze_result_t wait_call(const char* call, uint64_t nanoseconds, Find find) {
  bool ready = true;
  const auto wait = [&](LevelZero& state) { ready = state.wait(find(state), nanoseconds); };
  const ze_result_t result = ze_call(call, wait, [&](LevelZero& state) {
    if (nanoseconds != 0) Tasks::drop_work(find(state));
  });
  return ready ? result : ZE_RESULT_NOT_READY;
}

ze_result_t wait_for_event(const char* call, ze_event_handle_t event, uint64_t nanoseconds) {
  return wait_call(call, nanoseconds, [&](LevelZero& state) { return signal_for_host(state, event); });
}

ze_result_t wait_for_fence(const char* call, ze_fence_handle_t fence, uint64_t nanoseconds) {
  return wait_call(call, nanoseconds, [&](LevelZero& state) { return state.fences.at(fence).signal; });
}

SignalRef end_of_all_work(LevelZero& state, int device) {
  std::vector<SignalRef> ends;
  const auto collect = [&](auto& table) {
    for (auto& [handle, queue] : table) {
      if (queue.device == device) ends.push_back(queue.submissions.end());
    }
  };
  collect(state.queues);
  collect(state.lists);
  SignalRef end = std::make_shared<Signal>();
  Tasks::add(std::move(ends), nullptr, {end});
  return end;
}

}  // namespace

extern "C" {

ze_result_t zeDeviceSynchronize(ze_device_handle_t device) {
  return wait_call(__func__, kForever, [&](LevelZero& state) {
    state.count_device_wait();
    return end_of_all_work(state, state.device_of(device));
  });
}

ze_result_t zeCommandQueueCreate(ze_context_handle_t context, ze_device_handle_t device,
                                 const ze_command_queue_desc_t* description,
                                 ze_command_queue_handle_t* queue) {
  return ze_call(__func__, [&](LevelZero& state) {
    ze_command_queue_handle_t& result = given(queue);
    result = state.queues.add(queue_for(state, context, device, given(description)));
  });
}

ze_result_t zeCommandQueueDestroy(ze_command_queue_handle_t queue) {
  return ze_call(__func__, [&](LevelZero& state) { state.queues.remove(queue); });
}

// A list starts when those before it in the queue have ended.
ze_result_t zeCommandQueueExecuteCommandLists(ze_command_queue_handle_t handle, uint32_t count,
                                              ze_command_list_handle_t* lists, ze_fence_handle_t fence) {
  return ze_call(__func__, [&](LevelZero& state) {
    Queue& queue = state.queues.at(handle);
    require(count > 0, ZE_RESULT_ERROR_INVALID_SIZE, "there are no lists");
    require(fence == nullptr || state.fences.at(fence).queue == handle,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "the fence belongs to another queue");
    const std::span handles(&given(lists), count);
    for (ze_command_list_handle_t each : handles) {
      const CommandList& list = state.lists.at(each);
      require(!list.is_immediate && list.group == queue.group, ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
              "the list is immediate, or for another group");
      require_argument(list.is_closed && list.context == queue.context,
                       "the list is open, or of another context");
    }
    for (ze_command_list_handle_t each : handles) {
      for (const Command& command : state.lists.at(each).recorded) queue.submissions.add(command);
      queue.submissions.add({.follows_earlier = true, .holds_up_later = true});
    }
    if (fence != nullptr) {
      const SignalRef& signal = state.fences.at(fence).signal;
      signal->value = 1;
      queue.submissions.add({.event = signal, .follows_earlier = true});
    }
    if (queue.is_synchronous) state.wait(queue.submissions.end(), kForever);
  });
}

ze_result_t zeCommandQueueSynchronize(ze_command_queue_handle_t queue, uint64_t nanoseconds) {
  return wait_call(__func__, nanoseconds,
                   [&](LevelZero& state) { return state.queues.at(queue).submissions.end(); });
}

ze_result_t zeCommandListCreate(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_command_list_desc_t* description, ze_command_list_handle_t* list) {
  return ze_call(__func__, [&](LevelZero& state) {
    ze_command_list_handle_t& result = given(list);
    const bool in_order = (given(description).flags & ZE_COMMAND_LIST_FLAG_IN_ORDER) != 0;
    result = state.lists.add(
        {queue_for(state, context, device, description->commandQueueGroupOrdinal), false, in_order});
  });
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t context, ze_device_handle_t device,
                                         const ze_command_queue_desc_t* description,
                                         ze_command_list_handle_t* list) {
  return ze_call(__func__, [&](LevelZero& state) {
    ze_command_list_handle_t& result = given(list);
    const bool in_order = (given(description).flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER) != 0;
    result = state.lists.add({queue_for(state, context, device, *description), true, in_order});
  });
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t list) {
  return ze_call(__func__, [&](LevelZero& state) { state.lists.remove(list); });
}

ze_result_t zeCommandListClose(ze_command_list_handle_t handle) {
  return ze_call(__func__, [&](LevelZero& state) {
    CommandList& list = state.lists.at(handle);
    list.is_closed = !list.is_immediate;
  });
}

ze_result_t zeCommandListReset(ze_command_list_handle_t handle) {
  return ze_call(__func__, [&](LevelZero& state) {
    CommandList& list = state.lists.at(handle);
    list.is_closed = false;
    list.recorded.clear();
  });
}

ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t handle, uint64_t nanoseconds) {
  return wait_call(__func__, nanoseconds, [&](LevelZero& state) {
    CommandList& list = state.lists.at(handle);
    require_argument(list.is_immediate, "the list is not immediate");
    return list.submissions.end();
  });
}

ze_result_t zeFenceCreate(ze_command_queue_handle_t queue, const ze_fence_desc_t* description,
                          ze_fence_handle_t* fence) {
  return ze_call(__func__, [&](LevelZero& state) {
    state.queues.at(queue);
    ze_fence_handle_t& result = given(fence);
    const bool is_sent = (given(description).flags & ZE_FENCE_FLAG_SIGNALED) != 0;
    result = state.fences.add({queue, std::make_shared<Signal>(Signal{is_sent ? 0 : 1})});
  });
}

ze_result_t zeFenceDestroy(ze_fence_handle_t fence) {
  return ze_call(__func__, [&](LevelZero& state) { state.fences.remove(fence); });
}

ze_result_t zeFenceHostSynchronize(ze_fence_handle_t fence, uint64_t nanoseconds) {
  return wait_for_fence(__func__, fence, nanoseconds);
}

ze_result_t zeFenceQueryStatus(ze_fence_handle_t fence) { return wait_for_fence(__func__, fence, 0); }

ze_result_t zeFenceReset(ze_fence_handle_t fence) {
  return ze_call(__func__, [&](LevelZero& state) { state.fences.at(fence).signal->value = 1; });
}

ze_result_t zeEventPoolCreate(ze_context_handle_t context, const ze_event_pool_desc_t* description,
                              uint32_t count, ze_device_handle_t* devices, ze_event_pool_handle_t* pool) {
  return ze_call(__func__, [&](LevelZero& state) {
    state.contexts.at(context);
    require(given(description).count > 0 && (devices != nullptr || count == 0), ZE_RESULT_ERROR_INVALID_SIZE,
            "the pool is empty, or its devices are missing");
    for (uint32_t i = 0; i < count; ++i) state.device_in(context, devices[i]);
    ze_event_pool_handle_t& result = given(pool);
    result = state.pools.add(
        {context, (description->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0, description->count});
  });
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t pool) {
  return ze_call(__func__, [&](LevelZero& state) {
    require(state.pools.at(pool).taken.empty(), ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "the pool still has events");
    state.pools.remove(pool);
  });
}

ze_result_t zeEventCreate(ze_event_pool_handle_t handle, const ze_event_desc_t* description,
                          ze_event_handle_t* event) {
  return ze_call(__func__, [&](LevelZero& state) {
    EventPool& pool = state.pools.at(handle);
    ze_event_handle_t& result = given(event);
    const uint32_t index = given(description).index;
    require_argument(index < pool.count && pool.taken.insert(index).second,
                     "the index is outside the pool, or in use");
    result = state.events.add({handle, index, std::make_shared<Signal>()});
  });
}

ze_result_t zeEventDestroy(ze_event_handle_t handle) {
  return ze_call(__func__, [&](LevelZero& state) {
    const ZeEvent& event = state.events.at(handle);
    state.pools.at(event.pool).taken.erase(event.index);
    state.events.remove(handle);
  });
}

ze_result_t zeEventHostSignal(ze_event_handle_t event) {
  return ze_call(__func__, [&](LevelZero& state) { signal_for_host(state, event)->value = 0; });
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t event, uint64_t nanoseconds) {
  return wait_for_event(__func__, event, nanoseconds);
}

ze_result_t zeEventQueryStatus(ze_event_handle_t event) { return wait_for_event(__func__, event, 0); }

ze_result_t zeEventHostReset(ze_event_handle_t event) {
  return ze_call(__func__, [&](LevelZero& state) { state.events.at(event).signal->value = 1; });
}

}  // extern "C"
}  // namespace sim
