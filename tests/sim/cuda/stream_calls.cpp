// Streams and events.
#include "driver.hpp"

namespace sim {
namespace {

// For a call that waits for the stream, or asks about it.
StreamRef awaited_stream(Driver& state, CUstream handle) {
  StreamRef awaited = state.stream(handle);
  state.captures.admit_wait_for(*awaited.stream);
  return awaited;
}

Event awaited_event(Driver& state, CUevent handle) {
  const Event& event = state.events.at(handle);
  state.captures.admit_wait_for(event);
  return event;
}

// NOT_READY is an answer, not an error to explain.
CUresult query_result(CUresult result, bool ready) {
  if (result != CUDA_SUCCESS || ready) return result;
  if (driver().timeline != nullptr) driver().timeline->pause();
  return CUDA_ERROR_NOT_READY;
}

CUresult create_stream(const char* call, CUstream* stream, unsigned flags) {
  return driver_call(call, [&](Driver& state) {
    const auto& context = state.current_context();
    require_argument(flags <= CU_STREAM_NON_BLOCKING, "unknown stream flags");
    CUstream& created = pointee(stream);
    created = state.streams.add({context, context->create_stream(flags == CU_STREAM_DEFAULT)});
  });
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) { return create_stream(__func__, stream, flags); }

// A priority promises no order.
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return create_stream(__func__, stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return driver_call(__func__, [&](Driver& state) {
    const StreamRef& doomed = state.streams.at(stream);
    state.captures.forget(*doomed.stream);
    doomed.context->destroy_stream(*doomed.stream);
    state.streams.remove(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto wait = [&](Driver& state) {
    ++state.counters.waits;
    const StreamRef awaited = awaited_stream(state, stream);
    awaited.context->finish(*awaited.stream);
  };
  // The failures before this one may have kept the caller from making the stream's context current.
  const auto abandon = [&](Driver& state) {
    (is_default_stream(stream) ? state.stream(stream) : state.streams.at(stream)).stream->queue.clear();
  };
  return driver_call(__func__, wait, abandon);
}

CUresult cuStreamQuery(CUstream stream) {
  bool ready = false;
  const CUresult result = driver_call(__func__, [&](Driver& state) {
    const StreamRef polled = awaited_stream(state, stream);
    ready = polled.context->poll(*polled.stream);
  });
  return query_result(result, ready);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(flags == 0, "the flags must be 0");
    const StreamRef waiter = state.stream(stream);
    state.events.at(event).hold_up(waiter, {.call = cost_of_event().call});
  });
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return driver_call(__func__, [&](Driver& state) {
    CUevent& created = pointee(event);
    created = state.events.add({{state.current_context(), nullptr}});
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return driver_call(__func__, [&](Driver& state) { state.events.remove(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return driver_call(__func__, [&](Driver& state) {
    const StreamRef point = state.stream(stream);
    state.events.at(event).record(point, cost_of_event());
  });
}

CUresult cuEventSynchronize(CUevent event) {
  const auto wait = [&](Driver& state) {
    ++state.counters.waits;
    awaited_event(state, event).finish();
  };
  return driver_call(__func__, wait, [&](Driver& state) { state.events.at(event).drop_work(); });
}

CUresult cuEventQuery(CUevent event) {
  bool ready = false;
  const CUresult result =
      driver_call(__func__, [&](Driver& state) { ready = awaited_event(state, event).poll(); });
  return query_result(result, ready);
}

}  // extern "C"
}  // namespace sim
