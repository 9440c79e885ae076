// The commands that a list takes.
#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "level_zero.hpp"
#include "migration.hpp"

namespace sim {
namespace {

constexpr uint32_t kLargestRowPitch = 0x40000;

struct Events {
  ze_event_handle_t sent = nullptr;
  uint32_t count = 0;
  ze_event_handle_t* awaited = nullptr;
};

const SignalRef& signal_for(LevelZero& state, const CommandList& list, ze_event_handle_t handle) {
  const ZeEvent& event = state.events.at(handle);
  require(state.pools.at(event.pool).context == list.context, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
          "the event belongs to another context");
  return event.signal;
}

// `describe(state, list)` checks the command, and gives it without its events.
template <class Describe>
ze_result_t append(const char* call, ze_command_list_handle_t handle, const Events& events,
                   Describe describe) {
  return ze_call(call, [&](LevelZero& state) {
    CommandList& list = state.lists.at(handle);
    require_argument(!list.is_closed, "the list is closed");
    require(events.awaited != nullptr || events.count == 0, ZE_RESULT_ERROR_INVALID_SIZE,
            "the events are missing");
    Command command = describe(state, list);
    command.follows_earlier |= list.is_in_order;
    for (uint32_t i = 0; i < events.count; ++i)
      command.awaited.push_back(signal_for(state, list, events.awaited[i]));
    if (events.sent != nullptr) command.event = signal_for(state, list, events.sent);
    if (!list.is_immediate) return list.recorded.push_back(std::move(command));
    list.submissions.add(command);
    if (list.is_synchronous) state.wait(list.submissions.end(), kForever);
  });
}

// It only puts other commands in order.
ze_result_t append_order(const char* call, ze_command_list_handle_t list, const Events& events,
                         const Command& command) {
  return append(call, list, events, [&](LevelZero&, const CommandList&) { return command; });
}

// With events to wait for, the specification does not let a barrier wait for earlier commands too.
ze_result_t append_barrier(const char* call, ze_command_list_handle_t list, const Events& events) {
  return append_order(call, list, events, {.follows_earlier = events.count == 0, .holds_up_later = true});
}

void require_known_in(LevelZero& state, const CommandList& list, const Allocation* memory) {
  require_argument(!on_gpu(memory) || state.find(list.context, memory->base) != nullptr,
                   "the memory belongs to another context");
}

Command command_for(LevelZero& state, const CommandList& list, const Copy& copy) {
  const Ends ends = locate_ends(state, copy);
  require_known_in(state, list, ends.to);
  require_known_in(state, list, ends.from);
  return {[&state, copy] {
    return on_device(work_of(state, copy, admit(state, copy)), copy.to.start, copy.from.start);
  }};
}

ze_result_t append_copy(const char* call, ze_command_list_handle_t handle, void* to, const void* from,
                        size_t bytes, const Events& events) {
  return append(call, handle, events, [&](LevelZero& state, const CommandList& list) {
    require(to != nullptr && from != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a copy from or to null");
    const auto [low, high] = std::minmax({address_of(to), address_of(from)});
    require(high - low >= bytes, ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "the two ranges overlap");
    return command_for(state, list, flat_copy(to, from, bytes));
  });
}

// In 2D the slices and the origin's z mean nothing.
Placement placement_of(const void* base, const ze_copy_region_t& region, uint32_t pitch,
                       uint32_t slice_pitch) {
  require(base != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a copy from or to null");
  return {Place::any,     address_of(base), pitch,
          region.originX, region.originY,   region.depth == 0 ? 0 : region.originZ,
          slice_pitch};
}

// Shared memory moves only when a copy or a fill uses it, so a hint is only checked.
ze_result_t append_hint(const char* call, ze_command_list_handle_t handle, const void* pointer,
                        size_t bytes) {
  return append(call, handle, {}, [&](LevelZero& state, const CommandList& list) {
    const Allocation* found = state.find(list.context, address_of(pointer));
    require_argument(found != nullptr && found->holds(address_of(pointer), bytes),
                     "the range is in no allocation");
    return Command{};
  });
}

}  // namespace

extern "C" {

ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t list, ze_event_handle_t sent, uint32_t count,
                                       ze_event_handle_t* awaited) {
  return append_barrier(__func__, list, {sent, count, awaited});
}

ze_result_t zeCommandListAppendMemoryRangesBarrier(ze_command_list_handle_t list, uint32_t /*ranges*/,
                                                   const size_t* /*sizes*/, const void** /*starts*/,
                                                   ze_event_handle_t sent, uint32_t count,
                                                   ze_event_handle_t* awaited) {
  return append_barrier(__func__, list, {sent, count, awaited});
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t list, void* to, const void* from,
                                          size_t bytes, ze_event_handle_t sent, uint32_t count,
                                          ze_event_handle_t* awaited) {
  return append_copy(__func__, list, to, from, bytes, {sent, count, awaited});
}

ze_result_t zeCommandListAppendMemoryCopyFromContext(ze_command_list_handle_t list, void* to,
                                                     ze_context_handle_t /*context*/, const void* from,
                                                     size_t bytes, ze_event_handle_t sent, uint32_t count,
                                                     ze_event_handle_t* awaited) {
  return append_copy(__func__, list, to, from, bytes, {sent, count, awaited});
}

ze_result_t zeCommandListAppendMemoryCopyRegion(ze_command_list_handle_t handle, void* to,
                                                const ze_copy_region_t* to_region, uint32_t to_pitch,
                                                uint32_t to_slice_pitch, const void* from,
                                                const ze_copy_region_t* from_region, uint32_t from_pitch,
                                                uint32_t from_slice_pitch, ze_event_handle_t sent,
                                                uint32_t count, ze_event_handle_t* awaited) {
  return append(__func__, handle, {sent, count, awaited}, [&](LevelZero& state, const CommandList& list) {
    const ze_copy_region_t &target = given(to_region), &source = given(from_region);
    require_argument(
        target.width == source.width && target.height == source.height && target.depth == source.depth,
        "the two regions differ in size");
    if (std::max(to_pitch, from_pitch) > kLargestRowPitch) {
      std::fputs("Abort was called: the row pitch does not fit the copy engine's command\n", stderr);
      std::abort();
    }
    const Shape shape{source.width, source.height, std::max(source.depth, 1U)};
    return command_for(
        state, list,
        copy_between(placement_of(to, target, to_pitch, to_slice_pitch),
                     placement_of(from, source, from_pitch, from_slice_pitch), shape, state.settings.quirk));
  });
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t handle, void* start, const void* pattern,
                                          size_t pattern_bytes, size_t bytes, ze_event_handle_t sent,
                                          uint32_t count, ze_event_handle_t* awaited) {
  return append(__func__, handle, {sent, count, awaited}, [&](LevelZero& state, const CommandList& list) {
    require(start != nullptr && pattern != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER,
            "a pointer argument is null");
    require(std::has_single_bit(pattern_bytes) && pattern_bytes <= kQueueGroups[list.group].longest_pattern,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "the pattern's size is no power of two, or too large for the list's group");
    require_known_in(state, list, &fill_target(state, address_of(start), bytes));
    return Command{[work = on_device(work_of_fill(state, address_of(start), bytes, pattern, pattern_bytes),
                                     address_of(start))] { return work; }};
  });
}

ze_result_t zeCommandListAppendMemoryPrefetch(ze_command_list_handle_t list, const void* pointer,
                                              size_t bytes) {
  return append_hint(__func__, list, pointer, bytes);
}

ze_result_t zeCommandListAppendMemAdvise(ze_command_list_handle_t list, ze_device_handle_t /*device*/,
                                         const void* pointer, size_t bytes, uint32_t /*advice*/) {
  return append_hint(__func__, list, pointer, bytes);
}

ze_result_t zeCommandListAppendSignalEvent(ze_command_list_handle_t handle, ze_event_handle_t event) {
  return append(__func__, handle, {}, [&](LevelZero& state, const CommandList& list) {
    return Command{.event = signal_for(state, list, event), .follows_earlier = true};
  });
}

ze_result_t zeCommandListAppendWaitOnEvents(ze_command_list_handle_t list, uint32_t count,
                                            ze_event_handle_t* awaited) {
  return append_order(__func__, list, {nullptr, count, awaited}, {.holds_up_later = true});
}

ze_result_t zeCommandListAppendEventReset(ze_command_list_handle_t handle, ze_event_handle_t event) {
  return append(__func__, handle, {}, [&](LevelZero& state, const CommandList& list) {
    const Work reset = [signal = signal_for(state, list, event)] { signal->value = 1; };
    return Command{
        .submit = [reset] { return Work(reset); }, .follows_earlier = true, .holds_up_later = true};
  });
}

}  // extern "C"
}  // namespace sim
