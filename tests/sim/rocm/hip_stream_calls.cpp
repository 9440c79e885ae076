// HIP's streams, events and captures.
#include "runtime.hpp"

namespace sim {
namespace {

StreamRef awaited_stream(Runtime& state, hipStream_t handle) {
  StreamRef awaited = state.stream(handle);
  state.captures.admit_wait_for(*awaited.stream);
  return awaited;
}

HipEvent awaited_event(Runtime& state, hipEvent_t handle) {
  const HipEvent& event = state.events.at(handle);
  state.captures.admit_wait_for(event);
  return event;
}

// "Not ready" is an answer, not an error to explain.
template <class IsReady>
hipError_t query(const char* call, IsReady is_ready) {
  bool ready = true;
  const int result = unremembered_hip_call(call, [&](Runtime& state) { ready = is_ready(state); });
  return remember(ready ? result : hipErrorNotReady);
}

hipError_t create_stream(const char* call, hipStream_t* stream, unsigned flags) {
  return hip_call(call, [&](Runtime& state) {
    require_argument(flags <= kHipStreamNonBlocking, "unknown stream flags");
    const std::shared_ptr<Context>& context = state.current_context();
    hipStream_t& created = pointee(stream);
    created = state.streams.add({context, context->create_stream(flags == 0)});
    state.devices_with_queue |= bit_of(context->device);
  });
}

hipError_t create_event(const char* call, hipEvent_t* event, unsigned flags) {
  return hip_call(call, [&](Runtime& state) {
    hipEvent_t& created = pointee(event);
    created = state.events.add({{{state.current_context(), nullptr}}, (flags & kHipEventDisableTiming) == 0});
  });
}

}  // namespace

extern "C" {

hipError_t hipStreamCreate(hipStream_t* stream) { return create_stream(__func__, stream, 0); }

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return create_stream(__func__, stream, flags);
}

// A priority promises no order.
hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int /*priority*/) {
  return create_stream(__func__, stream, flags);
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
  return hip_call(__func__, [&](Runtime& state) {
    pointee(flags) = state.find_stream(stream).stream->blocking ? 0 : kHipStreamNonBlocking;
  });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return hip_call(__func__, [&](Runtime& state) {
    const StreamRef& ended = state.streams.at(stream);
    state.captures.forget(*ended.stream);
    ended.context->destroy_stream(*ended.stream);
    state.streams.remove(stream);
  });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  const auto wait = [&](Runtime& state) {
    ++state.counters.waits;
    const StreamRef awaited = awaited_stream(state, stream);
    awaited.context->finish(*awaited.stream);
  };
  return hip_call(__func__, wait, [&](Runtime& state) { state.find_stream(stream).stream->queue.clear(); });
}

hipError_t hipStreamQuery(hipStream_t stream) {
  return query(__func__, [&](Runtime& state) {
    const StreamRef polled = awaited_stream(state, stream);
    return polled.context->poll(*polled.stream);
  });
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(flags == 0, "the flags must be 0");
    state.events.at(event).hold_up(state.stream(stream));
  });
}

hipError_t hipStreamBeginCapture(hipStream_t stream, unsigned mode) {
  return hip_call(__func__, [&](Runtime& state) { state.captures.begin(state.find_stream(stream), mode); });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return hip_call(__func__, [&](Runtime& state) {
    pointee(graph) = nullptr;
    state.captures.end(*state.find_stream(stream).stream);
    *graph = state.graphs.add({});
  });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, unsigned* status) {
  return hip_call(
      __func__, [&](Runtime& state) { pointee(status) = state.captures.status(state.find_stream(stream)); });
}

hipError_t hipThreadExchangeStreamCaptureMode(unsigned* mode) {
  return hip_call(__func__, [&](Runtime&) { *mode = exchange_capture_mode(pointee(mode)); });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return hip_call(__func__, [&](Runtime& state) { state.graphs.remove(graph); });
}

hipError_t hipEventCreate(hipEvent_t* event) { return create_event(__func__, event, 0); }

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return create_event(__func__, event, flags);
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return hip_call(__func__, [&](Runtime& state) { state.events.remove(event); });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return hip_call(__func__, [&](Runtime& state) {
    HipEvent& recorded = state.events.at(event);
    recorded.record(state.stream(stream));
    recorded.recorded_at = microseconds_now();
  });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  const auto wait = [&](Runtime& state) {
    ++state.counters.waits;
    awaited_event(state, event).finish();
  };
  return hip_call(__func__, wait, [&](Runtime& state) { state.events.at(event).drop_work(); });
}

hipError_t hipEventQuery(hipEvent_t event) {
  return query(__func__, [&](Runtime& state) { return awaited_event(state, event).poll(); });
}

// The time between the two calls that recorded them.
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t first, hipEvent_t second) {
  return query(__func__, [&](Runtime& state) {
    const HipEvent start = awaited_event(state, first), end = awaited_event(state, second);
    require(start.point.stream && end.point.stream && start.is_timed && end.is_timed, kInvalidHandle,
            "an event has no time");
    pointee(milliseconds) = static_cast<float>((end.recorded_at - start.recorded_at) / 1000);
    return start.poll() && end.poll();
  });
}

}  // extern "C"
}  // namespace sim
