// Sorts the interleaved signal lines and frames of many processes into one trace each.
#pragma once

#include <deque>
#include <unordered_map>

#include "diagnose/log/crash.hpp"
#include "diagnose/log/signal_line.hpp"

namespace mpimedic::diagnose::logs {

class CrashCollector {
 public:
  explicit CrashCollector(const std::vector<FrameRule>& rules) : rules_(rules) {}

  void add(const SeenLine& line, const SignalLine& signal);
  void add(const SeenLine& line, const std::shared_ptr<const KnownFrame>& frame);
  // Whether this line may go on with a backtrace.
  bool expects_frame(const Position& position) const { return last_ && last_->within(frame_gap, position); }

  void end_file();
  // The distinct crashes in order, without those that only repeat or follow from another.
  std::vector<Crash> finish();

 private:
  static constexpr std::uint64_t frame_gap = 6;

  struct Slot {
    Trace trace;
    bool open = false;
    bool ended = false;
    bool outermost_first = false;
    int next_number = 0;
    Position last;
    std::uint64_t process = 0;
    int label = -1;
    RankRange ranks;
  };

  Slot* find(const SeenLine& line);
  template <class Test>
  Slot* oldest_recent(const SeenLine& line, Test test);
  Slot* slot_for_frame(const SeenLine& line, int number);
  Slot& start(const SeenLine& line);
  void close(Slot& slot);
  void add_death(const SeenLine& line, const SignalLine& signal);
  void add_detail(const SeenLine& line, const SignalLine& signal);

  const std::vector<FrameRule>& rules_;
  std::deque<Slot> slots_;
  std::size_t next_reused_ = 0;
  bool overflowed_ = false;
  std::unordered_map<std::uint64_t, Slot*> by_process_;
  std::unordered_map<int, Slot*> by_label_;
  std::deque<Slot*> recent_;
  Slot* last_framed_ = nullptr;
  std::optional<Position> last_;
  RankRange subject_;

  std::unordered_map<std::uint64_t, Crash> crashes_;  // by a hash of all that rules can see
  std::set<std::string_view> signals_;                // of those with frames
};

}  // namespace mpimedic::diagnose::logs
