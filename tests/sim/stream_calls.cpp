// Streams and events.
#include "driver.hpp"

namespace sim {
namespace {

// An event that was never recorded has no stream, and counts as complete.
void finish_event(const StreamRef& event) {
  event.context->require_healthy();
  if (event.stream) event.context->finish(*event.stream, event.ticket);
}

// NOT_READY is an answer, not an error to explain.
CUresult query_result(CUresult result, bool ready) {
  return result == CUDA_SUCCESS && !ready ? CUDA_ERROR_NOT_READY : result;
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return driver_call(__func__, [&](Driver& state) {
    const auto& context = state.current_context();
    require_argument(flags <= CU_STREAM_NON_BLOCKING, "unknown stream flags");
    CUstream& created = pointee(stream);
    created = state.streams.add({context, context->create_stream(flags == CU_STREAM_DEFAULT)});
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return driver_call(__func__, [&](Driver& state) {
    const StreamRef& doomed = state.streams.at(stream);
    doomed.context->destroy_stream(*doomed.stream);
    state.streams.remove(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto wait = [&](Driver& state) {
    ++state.counters.waits;
    const StreamRef awaited = state.stream(stream);
    awaited.context->finish(*awaited.stream);
  };
  return driver_call(__func__, wait, [&](Driver& state) { state.stream(stream).stream->queue.clear(); });
}

CUresult cuStreamQuery(CUstream stream) {
  bool ready = false;
  const CUresult result = driver_call(__func__, [&](Driver& state) {
    const StreamRef polled = state.stream(stream);
    ready = polled.context->poll(*polled.stream);
  });
  return query_result(result, ready);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(flags == 0, "the flags must be 0");
    const StreamRef waiter = state.stream(stream);
    waiter.enqueue([recorded = state.events.at(event)] { finish_event(recorded); });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return driver_call(__func__, [&](Driver& state) {
    CUevent& created = pointee(event);
    created = state.events.add({state.current_context(), nullptr});
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return driver_call(__func__, [&](Driver& state) { state.events.remove(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return driver_call(__func__, [&](Driver& state) {
    StreamRef point = state.stream(stream);
    StreamRef& recorded = state.events.at(event);
    require(recorded.context == point.context, CUDA_ERROR_INVALID_HANDLE,
            "the event belongs to another context");
    point.ticket = point.context->mark(*point.stream);
    recorded = point;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  const auto wait = [&](Driver& state) {
    ++state.counters.waits;
    finish_event(state.events.at(event));
  };
  return driver_call(__func__, wait, [&](Driver& state) {
    const StreamRef& recorded = state.events.at(event);
    if (recorded.stream) recorded.stream->drop(recorded.ticket);
  });
}

CUresult cuEventQuery(CUevent event) {
  bool ready = false;
  const CUresult result = driver_call(__func__, [&](Driver& state) {
    const StreamRef& recorded = state.events.at(event);
    recorded.context->require_healthy();
    ready = !recorded.stream || recorded.context->poll(*recorded.stream, recorded.ticket);
  });
  return query_result(result, ready);
}

}  // extern "C"
}  // namespace sim
