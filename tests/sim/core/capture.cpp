#include "capture.hpp"

#include <algorithm>
#include <utility>

namespace sim {
namespace {

bool is_blocking_stream_of(const Context& context, const StreamRef& captured) {
  return captured.context.get() == &context && captured.stream->blocking;
}

CaptureMode& capture_mode_of_this_thread() {
  thread_local CaptureMode mode = CaptureMode::global;
  return mode;
}

CaptureMode capture_mode_from(unsigned number) {
  require_argument(number <= static_cast<unsigned>(CaptureMode::relaxed), "no such capture mode");
  return static_cast<CaptureMode>(number);
}

}  // namespace

unsigned exchange_capture_mode(unsigned mode) {
  return static_cast<unsigned>(std::exchange(capture_mode_of_this_thread(), capture_mode_from(mode)));
}

void Captures::begin(const StreamRef& captured, unsigned mode_number) {
  const CaptureMode mode = capture_mode_from(mode_number);
  require(!captured.is_legacy(), kForbiddenInCapture, "the legacy stream cannot be captured");
  require(!captured.stream->capture, kIllegalState, "the stream is being captured already");
  streams_.push_back(captured);
  captured.stream->capture = std::make_unique<Capture>(Capture{mode, std::this_thread::get_id()});
}

void Captures::end(Stream& stream) {
  require(stream.capture != nullptr, kIllegalState, "the stream is not being captured");
  const Capture ended = *stream.capture;
  require(ended.mode == CaptureMode::relaxed || ended.thread == std::this_thread::get_id(),
          kCaptureInWrongThread, "another thread began the capture");
  forget(stream);
  require(!ended.invalidated, kCaptureInvalidated, "an earlier call broke the capture");
}

void Captures::forget(Stream& stream) {
  stream.capture.reset();
  std::erase_if(streams_, [](const StreamRef& captured) { return !captured.stream->capture; });
}

void Captures::forget_all_of(const Context& context) {
  std::erase_if(streams_, [&](const StreamRef& captured) { return captured.context.get() == &context; });
}

unsigned Captures::status(const StreamRef& queue) const {
  const auto blocks = [&](const StreamRef& captured) {
    return is_blocking_stream_of(*queue.context, captured);
  };
  require(!queue.is_legacy() || std::ranges::none_of(streams_, blocks), kImplicitCapture,
          "a blocking stream is being captured");
  const Capture* capture = queue.stream->capture.get();
  return capture == nullptr ? 0 : capture->invalidated ? 2 : 1;
}

template <class Forbids>
void Captures::admit(Forbids forbids, Error otherwise) {
  bool forbidden = false;
  for (const StreamRef& captured : streams_) {
    if (forbids(captured)) forbidden = captured.stream->capture->invalidated = true;
  }
  if (forbidden) throw Error{otherwise};
}

void Captures::admit_unsafe_call() {
  const CaptureMode thread_mode = capture_mode_of_this_thread();
  if (thread_mode == CaptureMode::relaxed) return;
  const auto forbids = [&](const StreamRef& captured) {
    const Capture& capture = *captured.stream->capture;
    if (capture.thread == std::this_thread::get_id()) return capture.mode != CaptureMode::relaxed;
    return capture.mode == CaptureMode::global && thread_mode == CaptureMode::global;
  };
  admit(forbids, {kForbiddenInCapture, "a graph is being captured, and this thread's mode is not relaxed"});
}

void Captures::admit_use_of_legacy_stream(const Context& context) {
  admit([&](const StreamRef& captured) { return is_blocking_stream_of(context, captured); },
        {kImplicitCapture, "the legacy stream was used while a blocking one is being captured"});
}

void Captures::admit_wait_for(const Context& context) {
  admit([&](const StreamRef& captured) { return captured.context.get() == &context; },
        {kForbiddenInCapture, "a stream of the context is being captured"});
}

void Captures::admit_wait_for(const Stream& stream) {
  admit_wait_for(stream, kForbiddenInCapture);
  admit_unsafe_call();
}

void Captures::admit_wait_for(const Event& event) {
  event.point.context->require_healthy();
  if (event.captured) {
    admit_wait_for(*event.point.stream, kCapturedEvent);
    throw Error{kInvalidValue, "the event was last recorded in a capture"};
  }
  admit_unsafe_call();
}

void Captures::admit_wait_for(const Stream& stream, int otherwise) {
  admit([&](const StreamRef& captured) { return captured.stream.get() == &stream; },
        {otherwise, "the stream is being captured"});
}

}  // namespace sim
