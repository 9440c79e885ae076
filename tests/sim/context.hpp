// A context's streams, and the order in which their work runs. Work runs as late as the driver API allows:
// only when something waits for it. So a missing synchronisation always shows.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "error.hpp"

namespace sim {

// Tickets number all work of one context in the order in which it was queued.
using Ticket = std::uint64_t;

struct Stream {
  struct Work {
    Ticket ticket;
    std::function<void()> run;
  };

  bool blocking = true;  // ordered with the legacy stream
  bool destroyed = false;
  std::deque<Work> queue;
  Ticket polled = 0;

  bool finished(Ticket ticket) const { return queue.empty() || queue.front().ticket > ticket; }
  void drop(Ticket last) {
    while (!finished(last)) queue.pop_front();
  }
};

// One life of a context: a primary context gets a new one after each reset.
class Context {
 public:
  Context(CUcontext handle, CUdevice device, unsigned long long id)
      : handle(handle), device(device), id(id) {}

  const CUcontext handle;
  const CUdevice device;
  const unsigned long long id;

  const std::shared_ptr<Stream>& legacy_stream() const { return legacy_; }
  const std::shared_ptr<Stream>& stream_of_this_thread();
  std::shared_ptr<Stream> create_stream(bool blocking);
  // Its queued work still runs, when the context is synchronised.
  void destroy_stream(Stream& stream);

  Ticket enqueue(Stream& stream, std::function<void()> work);
  // A ticket for all that the stream has been given, and all that it is ordered behind.
  Ticket mark(Stream& stream) {
    return enqueue(stream, [] {});
  }

  void finish(Stream& stream, Ticket last);
  void finish(Stream& stream);
  void finish_all();
  void drop_all();

  // A query finds queued work unfinished once; the next finishes it, so that polling ends.
  bool poll(Stream& stream, Ticket last);
  bool poll(Stream& stream);

  // Work that fails ruins its context for good, as a faulting kernel does.
  void require_healthy() const {
    if (fault_.code != CUDA_SUCCESS) throw Error{fault_};
  }

 private:
  void finish_implicit_predecessors(const Stream& stream, Ticket ticket);
  Ticket last_awaited_by(const Stream& stream) const;
  void forget_drained_streams();

  std::shared_ptr<Stream> legacy_ = std::make_shared<Stream>();
  std::vector<std::shared_ptr<Stream>> streams_;
  std::map<std::thread::id, std::shared_ptr<Stream>> thread_streams_;
  Ticket last_ticket_ = 0;
  Error fault_{CUDA_SUCCESS, ""};
};

}  // namespace sim
