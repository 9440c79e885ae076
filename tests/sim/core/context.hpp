// A context's streams, and the order in which their work runs. Work runs as late as the driver API allows:
// only when something waits for it. So a missing synchronisation always shows. With the cost model it also
// ends no sooner than the timeline says.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "error.hpp"
#include "timeline.hpp"

namespace sim {

// Tickets number all work of one context in the order in which it was queued.
using Ticket = std::uint64_t;

// Does as much of a piece of work as can be done now. False while a kernel polls a flag or the clock.
using Attempt = std::function<bool()>;

// Numbered as in CUDA and HIP.
enum class CaptureMode : unsigned { global, per_thread, relaxed };

struct Capture {
  CaptureMode mode;
  std::thread::id thread;
  bool invalidated = false;
};

// Gives up the driver's lock for a moment. Any object of the driver may be gone afterwards.
void let_other_threads_call();

struct Stream {
  struct Work {
    Ticket ticket;
    Attempt attempt;  // empty once it has succeeded
    PieceId piece;
  };

  bool blocking = true;  // ordered with the legacy stream
  bool destroyed = false;
  std::deque<Work> queue;
  Ticket polled = 0;
  PieceId last_piece = 0;
  std::unique_ptr<Capture> capture;

  bool finished(Ticket ticket) const { return queue.empty() || queue.front().ticket > ticket; }
  void drop(Ticket last) {
    while (!finished(last)) queue.pop_front();
  }
};

// One life of a context: a primary context gets a new one after each reset.
class Context : public std::enable_shared_from_this<Context> {
 public:
  Context(ContextHandle handle, int device, unsigned long long id, Timeline* timeline)
      : handle(handle), device(device), id(id), timeline_(timeline) {}

  const ContextHandle handle;
  const int device;
  const unsigned long long id;
  unsigned flags = 0;

  const std::shared_ptr<Stream>& legacy_stream() const { return legacy_; }
  const std::shared_ptr<Stream>& stream_of_this_thread();
  std::shared_ptr<Stream> create_stream(bool blocking);
  // Its queued work still runs, when the context is synchronised.
  void destroy_stream(Stream& stream);

  void enqueue(Stream& stream, Attempt work, const Cost& cost, PieceId awaited);
  Ticket last_ticket() const { return last_ticket_; }

  // Runs the stream's work up to `last`, and what that is ordered behind. False if a kernel still runs.
  bool advance(Stream& stream, Ticket last);

  // These wait for kernels that last, without the driver's lock.
  void finish(Stream& stream, Ticket last);
  void finish(Stream& stream);
  void finish_all();
  void drop_all();

  // A query finds queued work unfinished once; the next advances it, so that polling ends.
  bool poll(Stream& stream, Ticket last);
  bool poll(Stream& stream);

  // Work that fails ruins its context for good, as a faulting kernel does.
  void require_healthy() const {
    if (fault_.code != kSuccess) throw Error{fault_};
  }

 private:
  template <class Done>
  void wait_until(Done done);
  PieceId add_to_timeline(const Stream& stream, const Cost& cost, PieceId awaited);
  // Whether this is the query that finds the work unfinished, whatever the time.
  bool is_first_poll(Stream& stream, Ticket last) const;
  bool advance_blocking_streams(Ticket last);
  // The legacy stream is idle only when the blocking streams are.
  bool advance_to_idle(Stream& stream, Ticket last);
  Ticket last_awaited_by(const Stream& stream) const;
  void forget_drained_streams();

  Timeline* const timeline_;
  std::shared_ptr<Stream> legacy_ = std::make_shared<Stream>();
  std::vector<std::shared_ptr<Stream>> streams_;
  std::map<std::thread::id, std::shared_ptr<Stream>> thread_streams_;
  Ticket last_ticket_ = 0;
  Error fault_{kSuccess, ""};
};

struct StreamRef {
  std::shared_ptr<Context> context;
  std::shared_ptr<Stream> stream;

  bool is_legacy() const { return stream == context->legacy_stream(); }
  // A stream that is being captured takes the work and never runs it.
  void enqueue_lasting(Attempt work, const Cost& cost, PieceId awaited = 0) const;
  void enqueue(std::function<void()> work, const Cost& cost = {}) const;
};

struct Event {
  StreamRef point;  // without a stream if it was never recorded, and then it counts as complete
  Ticket ticket = 0;
  bool captured = false;
  PieceId piece = 0;

  void record(const StreamRef& queue, const Cost& cost = {});
  // The stream's later work waits for this record.
  void hold_up(const StreamRef& waiter, const Cost& cost = {}) const;
  // Call it on a copy: it gives up the driver's lock.
  void finish() const {
    if (point.stream) point.context->finish(*point.stream, ticket);
  }
  bool poll() const { return !point.stream || point.context->poll(*point.stream, ticket); }
  void drop_work() const {
    if (point.stream) point.stream->drop(ticket);
  }
};

}  // namespace sim
