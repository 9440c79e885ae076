#include "diagnose/log/crash_collector.hpp"

#include <algorithm>
#include <utility>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

using Kind = SignalLine::Kind;

// The first traces are never pushed out, so the first failures are complete however many follow.
constexpr std::size_t kept_slots = 128;
constexpr std::size_t most_slots = 512;
constexpr std::size_t most_recent = 32;
constexpr std::size_t most_frames = 64;
constexpr std::size_t most_reports = 3;
constexpr std::size_t most_crashes = 256;
constexpr std::uint64_t trace_gap = 200;

std::uint64_t signature(const Trace& trace) {
  std::uint64_t hash = is_aligned(trace.address) ? 1 : 0;
  for (const std::string_view text : {trace.signal, trace.code, address_kind(trace.address)}) {
    for (const char c : text) hash = hash * 31 + static_cast<unsigned char>(c);
  }
  for (const TracedFrame& traced : trace.frames) hash = hash * 31 + traced.frame->hash;
  return hash;
}

bool lacks(const Crash& crash, CrashKey key) { return crash.value(key) == no_value; }
bool has_frames(const Crash& crash) { return !crash.stack.empty(); }

bool is_clean_up(const Crash& crash) {
  const std::string& signal = crash.value(CrashKey::signal);
  return signal == "kill" || signal == "term" || signal == "int";
}

// How much a crash tells. A handler that raises the signal again makes a second, poorer report.
int detail(const Crash& crash) {
  const bool raised_again = crash.value(CrashKey::code) == "sent" && crash.value(CrashKey::signal) != "abrt";
  if (raised_again) return has_frames(crash) ? 1 : 0;
  return (lacks(crash, CrashKey::owner) ? 0 : 16) + (has_frames(crash) ? 8 : 0) +
         (lacks(crash, CrashKey::code) ? 0 : 2) + (lacks(crash, CrashKey::address) ? 0 : 2);
}

void inherit(Crash& heir, const Crash& poorer) {
  if (lacks(heir, CrashKey::signal)) {
    heir.value(CrashKey::signal) = poorer.value(CrashKey::signal);
    heir.quotes.insert(heir.quotes.begin(), poorer.quotes.begin(), poorer.quotes.end());
  }
  if (lacks(heir, CrashKey::code) && poorer.value(CrashKey::code) != "sent") {
    heir.value(CrashKey::code) = poorer.value(CrashKey::code);
  }
  if (lacks(heir, CrashKey::address)) {
    heir.value(CrashKey::address) = poorer.value(CrashKey::address);
    heir.aligned = poorer.aligned;
  }
  heir.ranks.insert(poorer.ranks);
}

// The fuller account of the same death, if there is one.
Crash* fuller_than(const Crash& crash, std::vector<Crash>& crashes) {
  if (!lacks(crash, CrashKey::owner) && detail(crash) > 1) return nullptr;
  Crash* best = nullptr;
  for (Crash& other : crashes) {
    if (other.value(CrashKey::signal) == crash.value(CrashKey::signal) &&
        detail(other) > detail(best != nullptr ? *best : crash)) {
      best = &other;
    }
  }
  if ((best != nullptr && has_frames(*best)) || !is_fault(crash) || has_frames(crash)) return best;
  const auto bare =
      std::ranges::find_if(crashes, [](const Crash& other) { return lacks(other, CrashKey::signal); });
  return best == nullptr && bare != crashes.end() ? &*bare : best;
}

}  // namespace

CrashCollector::Slot* CrashCollector::find(const SeenLine& line) {
  if (line.prefixed.process != 0) {
    const auto found = by_process_.find(line.prefixed.process);
    return found == by_process_.end() ? nullptr : found->second;
  }
  const auto found = by_label_.find(line.ranks.first);
  return found == by_label_.end() ? nullptr : found->second;
}

template <class Test>
CrashCollector::Slot* CrashCollector::oldest_recent(const SeenLine& line, Test test) {
  for (Slot* slot : recent_) {
    const bool other_rank = slot->label >= 0 && line.ranks.first >= 0 && slot->label != line.ranks.first;
    if (slot->open && !slot->ended && !other_rank && slot->last.within(trace_gap, line.position) &&
        test(*slot)) {
      return slot;
    }
  }
  return nullptr;
}

CrashCollector::Slot& CrashCollector::start(const SeenLine& line) {
  if (slots_.size() == most_slots) overflowed_ = true;
  Slot& slot =
      overflowed_ ? slots_[kept_slots + next_reused_++ % (most_slots - kept_slots)] : slots_.emplace_back();
  close(slot);
  slot.open = true;
  slot.trace.start = slot.last = line.position;
  slot.process = line.prefixed.process;
  slot.label = line.ranks.first;
  slot.ranks = line.ranks;
  if (slot.process != 0) by_process_[slot.process] = &slot;
  if (slot.label >= 0) by_label_[slot.label] = &slot;
  recent_.push_back(&slot);
  if (recent_.size() > most_recent) recent_.pop_front();
  return slot;
}

void CrashCollector::close(Slot& slot) {
  if (!slot.open) return;
  Trace& trace = slot.trace;
  if (slot.outermost_first) std::ranges::reverse(trace.frames);
  if (!trace.signal.empty() || !trace.frames.empty()) {
    const std::uint64_t key = signature(trace);
    auto found = crashes_.find(key);
    // Past the limit, a signal that is new still counts.
    const bool room =
        crashes_.size() < most_crashes || trace.frames.empty() || !signals_.contains(trace.signal);
    if (found == crashes_.end() ? room : trace.start < found->second.start) {
      Crash crash = describe(trace, rules_);
      if (found != crashes_.end()) crash.ranks = std::move(found->second.ranks);
      found = crashes_.insert_or_assign(key, std::move(crash)).first;
      if (!trace.frames.empty()) signals_.insert(trace.signal);
    }
    if (found != crashes_.end()) found->second.ranks.insert(slot.ranks);
  }
  if (const auto at = by_process_.find(slot.process); at != by_process_.end() && at->second == &slot) {
    by_process_.erase(at);
  }
  if (const auto at = by_label_.find(slot.label); at != by_label_.end() && at->second == &slot)
    by_label_.erase(at);
  if (last_framed_ == &slot) last_framed_ = nullptr;
  trace.clear();
  slot.open = slot.ended = slot.outermost_first = false;
  slot.next_number = 0;
}

void CrashCollector::add_death(const SeenLine& line, const SignalLine& signal) {
  Slot* slot = find(line);
  if (slot == nullptr && line.prefixed.process == 0 && !recent_.empty()) {
    // Cray's ATP names the signal after the frames, and Open MPI after a first line.
    Slot* newest = recent_.back();
    if (newest->open && line.ranks.first < 0 && newest->last.within(frame_gap, line.position)) slot = newest;
  }
  const bool continues =
      slot != nullptr && slot->trace.signal.empty() && (slot->trace.frames.empty() || slot->outermost_first);
  if (!continues) slot = &start(line);
  if (const RankRange subject = std::exchange(subject_, {}); slot->ranks.first < 0) slot->ranks = subject;
  slot->trace.signal = signal.signal;
  slot->trace.code = signal.code;
  slot->trace.address = signal.address;
  slot->trace.reports.push_back(slot->trace.keep(line));
  slot->last = line.position;
}

void CrashCollector::add(const SeenLine& line, const SignalLine& signal) {
  if (signal.kind == Kind::none) return;
  if (signal.kind == Kind::subject) {
    subject_ = line.ranks;
    return;
  }
  last_ = line.position;
  if (signal.kind == Kind::death) return add_death(line, signal);
  if (signal.kind == Kind::detail) return add_detail(line, signal);

  Slot* slot = find(line);
  if (signal.kind == Kind::trace_end) {
    if (slot != nullptr) slot->ended = true;
    return;
  }
  if (slot == nullptr && line.prefixed.process == 0) {
    slot = oldest_recent(line, [](const Slot& one) { return one.trace.frames.empty(); });
  }
  if (slot == nullptr || !slot->trace.frames.empty()) slot = &start(line);
  slot->outermost_first = signal.outermost_first;
}

void CrashCollector::add_detail(const SeenLine& line, const SignalLine& signal) {
  Slot* slot = find(line);
  if (slot == nullptr && line.prefixed.process == 0 && !recent_.empty() && recent_.back()->open)
    slot = recent_.back();
  if (slot == nullptr && overflowed_) return;
  if (slot == nullptr) slot = &start(line);
  if (!signal.code.empty()) slot->trace.code = signal.code;
  if (signal.address) slot->trace.address = signal.address;
  if (slot->trace.reports.size() < most_reports) slot->trace.reports.push_back(slot->trace.keep(line));
}

// `number` is -1 for a frame without one.
CrashCollector::Slot* CrashCollector::slot_for_frame(const SeenLine& line, int number) {
  const auto follows = [number](const Slot& slot) { return number < 0 || number >= slot.next_number; };
  Slot* own = find(line);
  if (own != nullptr && follows(*own)) return own;
  if (line.prefixed.process != 0) return nullptr;
  if (number < 0) {
    const bool fresh = !recent_.empty() && recent_.back()->open && expects_frame(line.position);
    return fresh ? recent_.back() : nullptr;
  }
  // Processes that die alike print their frames in the same order, so the numbers sort them.
  const auto is_next = [number](const Slot& slot) {
    return !slot.trace.frames.empty() && slot.next_number == number;
  };
  if (Slot* slot = oldest_recent(line, is_next)) return slot;
  const auto is_empty = [](const Slot& slot) { return slot.trace.frames.empty(); };
  if (Slot* slot = number <= 3 ? oldest_recent(line, is_empty) : nullptr) return slot;
  return oldest_recent(line, follows);
}

void CrashCollector::add(const SeenLine& line, const std::shared_ptr<const KnownFrame>& frame) {
  if (frame->needs_trace && !expects_frame(line.position)) return;
  if (frame->continuation) {
    if (last_framed_ != nullptr && last_framed_->trace.frames.back().frame->file.empty()) {
      last_framed_->trace.frames.back().continuation = frame;
    }
    return;
  }
  const int number = frame->numbered ? frame_number(line.prefixed.message) : -1;
  Slot* slot = slot_for_frame(line, number);
  // The rest of a trace that was pushed out would name the wrong owner.
  const bool pushed_out = overflowed_ && (number != 0 || line.prefixed.process != 0);
  if (slot == nullptr && (frame->needs_trace || pushed_out)) return;
  if (slot == nullptr) slot = &start(line);
  last_ = slot->last = line.position;
  if (!slot->outermost_first && number >= 0) slot->next_number = number + 1;

  std::vector<TracedFrame>& frames = slot->trace.frames;
  last_framed_ = nullptr;
  if (frames.size() == most_frames && !slot->outermost_first) return;
  if (frames.size() == most_frames) frames.erase(frames.begin());
  frames.push_back({frame, nullptr, slot->trace.keep(line)});
  last_framed_ = slot;
}

void CrashCollector::end_file() {
  for (Slot& slot : slots_) close(slot);
  recent_.clear();
  slots_.clear();
  overflowed_ = false;
  subject_ = {};
}

std::vector<Crash> CrashCollector::finish() {
  end_file();
  std::vector<Crash> crashes;
  crashes.reserve(crashes_.size());
  for (auto& [key, crash] : crashes_) crashes.push_back(std::move(crash));
  crashes_.clear();
  std::ranges::sort(crashes, {}, &Crash::start);

  if (std::ranges::any_of(crashes, is_fault)) std::erase_if(crashes, is_clean_up);
  for (auto crash = crashes.begin(); crash != crashes.end();) {
    Crash* fuller = fuller_than(*crash, crashes);
    if (fuller != nullptr) inherit(*fuller, *crash);
    crash = fuller != nullptr ? crashes.erase(crash) : crash + 1;
  }
  for (Crash& crash : crashes) {
    if (lacks(crash, CrashKey::signal)) continue;
    crash.captures["signal"] = "SIG" + upper_case(crash.value(CrashKey::signal));
  }
  return crashes;
}

}  // namespace mpimedic::diagnose::logs
