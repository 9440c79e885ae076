// Capturing a stream into a graph.
#include "driver.hpp"

namespace sim {

extern "C" {

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return driver_call(__func__, [&](Driver& state) { state.captures.begin(state.find_stream(stream), mode); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return driver_call(__func__, [&](Driver& state) {
    pointee(graph) = nullptr;
    state.captures.end(*state.find_stream(stream).stream);
    *graph = state.graphs.add({});
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return driver_call(__func__, [&](Driver& state) {
    const unsigned found = state.captures.status(state.find_stream(stream));
    pointee(status) = static_cast<CUstreamCaptureStatus>(found);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return driver_call(__func__, [&](Driver&) {
    *mode = static_cast<CUstreamCaptureMode>(exchange_capture_mode(pointee(mode)));
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return driver_call(__func__, [&](Driver& state) { state.graphs.remove(graph); });
}

}  // extern "C"
}  // namespace sim
