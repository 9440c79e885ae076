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

Ticket Context::enqueue(Stream& stream, std::function<void()> work) {
  stream.queue.push_back({++last_ticket_, std::move(work)});
  return last_ticket_;
}

void Context::finish(Stream& stream, Ticket last) {
  while (!stream.finished(last)) {
    finish_implicit_predecessors(stream, stream.queue.front().ticket);
    const Stream::Work work = std::move(stream.queue.front());
    stream.queue.pop_front();
    try {
      work.run();
    } catch (const Error& error) {
      fault_ = error;
      drop_all();
      throw;
    }
  }
}

// The legacy stream and the blocking streams wait for each other's earlier work.
void Context::finish_implicit_predecessors(const Stream& stream, Ticket ticket) {
  if (&stream != legacy_.get()) {
    if (stream.blocking) finish(*legacy_, ticket);
    return;
  }
  for (const auto& other : streams_) {
    if (other->blocking) finish(*other, ticket);
  }
}

void Context::finish(Stream& stream) {
  if (&stream == legacy_.get()) mark(stream);
  finish(stream, last_ticket_);
}

void Context::finish_all() {
  // Independent streams run newest first, against the order that a careless program would assume.
  for (size_t i = streams_.size(); i-- > 0;) finish(*streams_[i], last_ticket_);
  finish(*legacy_, last_ticket_);
  forget_drained_streams();
}

void Context::drop_all() {
  legacy_->queue.clear();
  for (const auto& stream : streams_) stream->queue.clear();
}

bool Context::poll(Stream& stream, Ticket last) {
  if (!stream.finished(last) && stream.polled < last) {
    stream.polled = last;
    return false;
  }
  finish(stream, last);
  return true;
}

bool Context::poll(Stream& stream) {
  const Ticket last = last_awaited_by(stream);
  if (stream.polled < last) {
    stream.polled = last;
    return false;
  }
  finish(stream);
  return true;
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

}  // namespace sim
