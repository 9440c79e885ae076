#include "context.hpp"

#include <algorithm>

namespace sim {

const std::shared_ptr<Stream>& Context::stream_of_this_thread() {
  std::shared_ptr<Stream>& stream = thread_streams_[std::this_thread::get_id()];
  if (!stream) stream = create_stream(true);
  return stream;
}

std::shared_ptr<Stream> Context::create_stream(bool blocking) {
  streams_.push_back(std::make_shared<Stream>());
  streams_.back()->blocking = blocking;
  return streams_.back();
}

void Context::destroy_stream(Stream& stream) {
  stream.destroyed = true;
  forget_drained_streams();
}

void Context::forget_drained_streams() {
  std::erase_if(streams_, [](const auto& stream) { return stream->destroyed && stream->queue.empty(); });
}

void Context::enqueue(Stream& stream, Attempt work, const Cost& cost, PieceId awaited) {
  if (timeline_ != nullptr) stream.last_piece = add_to_timeline(stream, cost, awaited);
  stream.queue.push_back({++last_ticket_, std::move(work), stream.last_piece});
}

PieceId Context::add_to_timeline(const Stream& stream, const Cost& cost, PieceId awaited) {
  const auto also_await = [&](const Stream& other) {
    if (other.queue.empty()) return;
    awaited = awaited == 0 ? other.last_piece : timeline_->add(device, {}, awaited, other.last_piece);
  };
  if (&stream == legacy_.get()) {
    for (const auto& other : streams_) {
      if (other->blocking) also_await(*other);
    }
  } else if (stream.blocking) {
    also_await(*legacy_);
  }
  return timeline_->add(device, cost, stream.last_piece, awaited);
}

bool Context::advance(Stream& stream, Ticket last) {
  while (!stream.finished(last)) {
    // The legacy stream and the blocking streams wait for each other's earlier work.
    const Ticket next = stream.queue.front().ticket;
    if (&stream == legacy_.get() ? !advance_blocking_streams(next)
                                 : stream.blocking && !advance(*legacy_, next))
      return false;
    Stream::Work work = std::move(stream.queue.front());
    stream.queue.pop_front();
    try {
      // The simulator's own work passes within the modelled time.
      if (work.attempt && work.attempt()) work.attempt = nullptr;
      if (!work.attempt && (timeline_ == nullptr || timeline_->has_ended(work.piece))) continue;
    } catch (const Error& error) {
      fault_ = error;
      drop_all();
      throw;
    }
    stream.queue.push_front(std::move(work));
    return false;
  }
  return true;
}

bool Context::advance_blocking_streams(Ticket last) {
  bool done = true;
  for (const auto& stream : streams_) {
    if (stream->blocking) done &= advance(*stream, last);
  }
  return done;
}

bool Context::advance_to_idle(Stream& stream, Ticket last) {
  return advance(stream, last) && (&stream != legacy_.get() || advance_blocking_streams(last));
}

template <class Done>
void Context::wait_until(Done done) {
  const std::shared_ptr<Context> alive = shared_from_this();
  while (!done()) {
    let_other_threads_call();
    require_healthy();
  }
}

void Context::finish(Stream& stream, Ticket last) {
  wait_until([&] { return advance(stream, last); });
}

void Context::finish(Stream& stream) {
  wait_until([&, last = last_ticket_] { return advance_to_idle(stream, last); });
}

void Context::finish_all() {
  wait_until([this, last = last_ticket_] {
    bool done = true;
    // Independent streams run newest first, against the order that a careless program would assume.
    for (size_t i = streams_.size(); i-- > 0;) done &= advance(*streams_[i], last);
    done &= advance(*legacy_, last);
    forget_drained_streams();
    return done;
  });
}

void Context::drop_all() {
  legacy_->queue.clear();
  for (const auto& stream : streams_) stream->queue.clear();
}

bool Context::is_first_poll(Stream& stream, Ticket last) const {
  if (timeline_ != nullptr || stream.polled >= last) return false;
  stream.polled = last;
  return true;
}

bool Context::poll(Stream& stream, Ticket last) {
  return stream.finished(last) || (!is_first_poll(stream, last) && advance(stream, last));
}

bool Context::poll(Stream& stream) {
  const Ticket last = last_awaited_by(stream);
  return !is_first_poll(stream, last) && advance_to_idle(stream, last);
}

Ticket Context::last_awaited_by(const Stream& stream) const {
  const auto last_of = [](const Stream& one) { return one.queue.empty() ? 0 : one.queue.back().ticket; };
  Ticket last = last_of(stream);
  if (&stream != legacy_.get()) return last;
  for (const auto& other : streams_) {
    if (other->blocking) last = std::max(last, last_of(*other));
  }
  return last;
}

void StreamRef::enqueue_lasting(Attempt work, const Cost& cost, PieceId awaited) const {
  if (!stream->capture) return context->enqueue(*stream, std::move(work), cost, awaited);
  require(!stream->capture->invalidated, kCaptureInvalidated, "an earlier call broke the capture");
}

void StreamRef::enqueue(std::function<void()> work, const Cost& cost) const {
  auto attempt = [work = std::move(work)] {
    work();
    return true;
  };
  enqueue_lasting(std::move(attempt), cost);
}

void Event::record(const StreamRef& queue, const Cost& cost) {
  require(point.context == queue.context, kInvalidHandle, "the event belongs to another context");
  queue.enqueue([] {}, cost);
  *this = {queue, queue.context->last_ticket(), queue.stream->capture != nullptr, queue.stream->last_piece};
}

void Event::hold_up(const StreamRef& waiter, const Cost& cost) const {
  require(!captured && !waiter.stream->capture, kNotSupported,
          "captures of several streams are not simulated");
  const auto has_happened = [point = point, ticket = ticket] {
    point.context->require_healthy();
    return !point.stream || point.context->advance(*point.stream, ticket);
  };
  waiter.enqueue_lasting(has_happened, cost, piece);
}

}  // namespace sim
