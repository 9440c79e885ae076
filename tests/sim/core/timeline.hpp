// The cost model's schedule: when each piece of queued work ends, by the wall clock. The processes of a job
// share it, and whichever of them looks at it brings it up to the present.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "address.hpp"

namespace sim {

constexpr int kMaxDevices = 64;

// Times are in microseconds.
enum class Engine { none, to_host, to_device, compute };

struct Cost {
  Engine engine = Engine::none;
  double call = 0;    // of the calling thread
  double setup = 0;   // of the engine, and of the stream
  double bytes = 0;   // the same, for the bytes
  double notice = 0;  // from the end until a wait returns
};

// A ping-pong of 8 bytes takes 150 on a shared GPU and 13.1 on others; a kernel of each of 4 ranks takes 560.
constexpr double kContextSwitch = 140;
// A pipeline's pieces take 7.4 at 128 KiB and 46.5 at 2 MiB: the bytes take a tenth longer than alone.
constexpr double kBothDirections = 1.1;

// Numbers the work of all processes. 0 is none, and has always ended.
using PieceId = std::uint64_t;

struct QueuedWork {
  Cost cost;
  int device;
  pid_t process;
  PieceId after[2];
};

// By a clock that all processes share.
double microseconds_now();

// All zero at first.
class Timeline {
 public:
  // Each process calls this once.
  void join() { ++processes_; }

  // Queues work at that time. 0 while too many pieces have not ended.
  PieceId try_add(const QueuedWork& work, double now);
  // Takes the call's own time, and then queues this process's work behind up to two other pieces.
  PieceId add(int device, const Cost& cost, PieceId after, PieceId also_after);
  // Whether a wait for it would have returned by that time.
  bool has_ended(PieceId id, double now = microseconds_now());

  // Keeps the calling thread for so many microseconds.
  void spend(double microseconds) const;
  // For a loop that waits. It yields only if the processes outnumber the cores.
  void pause() const;

 private:
  static constexpr std::size_t kCapacity = 1 << 12;

  struct Piece : QueuedWork {
    double queued_at;
    double end;  // 0 until it has started
    std::atomic<double> noticed_at;
  };

  struct Device {
    double free_at[4];  // by Engine
    pid_t resident;     // whose context the compute engine holds
  };

  class Lock;

  Piece& piece(PieceId id) { return pieces_[id % kCapacity]; }
  bool is_forgotten(PieceId id) const { return id == 0 || id + kCapacity <= last_; }
  // Infinite while a piece before it has not started.
  double ready_at(const Piece& waiting);
  bool needs_switch(const Piece& waiting) const;
  void start(Piece& chosen, double time);
  void run_until(double time);

  std::atomic<int> processes_;
  std::atomic<bool> locked_;
  std::atomic<PieceId> last_;
  PieceId last_started_in_order_;
  std::atomic<double> next_start_;
  Device devices_[kMaxDevices];
  Piece pieces_[kCapacity];
};

}  // namespace sim
