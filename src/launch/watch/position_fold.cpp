#include "launch/watch/position_fold.hpp"

#include <algorithm>

namespace mpimedic::launch {

using diagnose::Position;

void PositionFold::add(const RankRecord& record) {
  add_sign_of_life(record);
  frames_.add(record);
  if (auto snapshot = frames_.snapshot_in(record)) {
    add_snapshot(record.rank, std::move(*snapshot));
    facts_.world_size = std::clamp(record.as<event::Snapshot>().value_or(event::Snapshot()).size,
                                   facts_.world_size, most_ranks);
  } else if (const auto traffic = record.as<event::Traffic>()) {
    if (traffic->part == 1) unfinished_.erase(record.rank);
    add_lists(record.rank, traffic->lists);
    ++unfinished_[record.rank].parts;
  } else if (const auto wait = record.as<event::Wait>()) {
    add_wait(record.rank, *wait);
  } else if (record.is<event::Moving>()) {
    forget(record.rank);
    forget_stack(record.rank);
    facts_.moving.insert(record.rank);
  } else if (const auto attach = record.as<event::Attach>()) {
    // A script may run one job after another.
    if (running_.empty()) {
      facts_ = {};
      ++changes_;
    }
    if (!running_.insert(record.rank).second) facts_.several_worlds = true;
    facts_.world_size = std::clamp(attach->size, 0, most_ranks);
    forget(record.rank);
    facts_.snapshots[record.rank] = {.host = std::string(attach->who.host), .pid = attach->who.process};
  } else if (record.is<event::Summary>() && running_.erase(record.rank) > 0) {
    // A rank whose own handler answered the signal with an exit was still where it said.
    const auto position = facts_.positions.find(record.rank);
    if (position != facts_.positions.end() && position->second.at_signal()) return;
    forget(record.rank);
    forget_stack(record.rank);
    facts_.finished.insert(record.rank);
    ++changes_;
  }
}

bool PositionFold::has_unseen_ranks() const {
  const auto unattached = [this](const auto& entry) { return !has_attached(entry.first); };
  const auto seen = std::ssize(running_) + static_cast<std::ptrdiff_t>(facts_.finished.size()) +
                    std::ranges::count_if(facts_.positions, unattached);
  return seen < facts_.world_size;
}

void PositionFold::add_sign_of_life(const RankRecord& record) {
  const auto moving = record.as<event::Moving>();
  const auto alive = record.as<event::Alive>();
  const event::Heartbeat beat = moving ? moving->beat : alive ? alive->beat : event::Heartbeat{};
  if (beat.limit_ms > 0) {
    for (const int rank : heartbeats_.hear(record.rank, beat)) {
      facts_.not_responding.insert(rank);
      ++changes_;
    }
  } else if (record.is<event::Attach, event::Wait>()) {
    heartbeats_.hear(record.rank);
  } else if (record.is<event::Summary>()) {
    heartbeats_.forget(record.rank);
  } else {
    return;
  }
  if (!facts_.not_responding.contains(record.rank)) return;
  forget_stack(record.rank);
  facts_.not_responding.erase(record.rank);
  ++changes_;
}

void PositionFold::forget(int rank) {
  changes_ += facts_.positions.erase(rank);
  facts_.moving.erase(rank);
}

void PositionFold::forget_stack(int rank) {
  const auto found = facts_.snapshots.find(rank);
  if (found != facts_.snapshots.end()) found->second = {.host = found->second.host, .pid = found->second.pid};
}

// The guard knows only the machine code that has called MPI, which may be mpi4py or a Fortran binding.
void PositionFold::add_snapshot(int rank, diagnose::Snapshot snapshot) {
  const auto position = facts_.positions.find(rank);
  const diagnose::Frame* frame = program_frame(snapshot.frames);
  if (position != facts_.positions.end() && position->second.is_stalled() && !snapshot.call.empty() &&
      frame != nullptr && !frame->file.empty())
    position->second.site = frame->text();
  facts_.snapshots[rank] = std::move(snapshot);
}

void PositionFold::add_lists(int rank, const event::Lists& more) {
  Lists& lists = unfinished_[rank];
  Position& position = lists.position;
  lists.intact &= read_items(more.pending, [&](const event::Pending& item) {
    position.pending.push_back(
        {std::string(item.call), item.role, item.comm, item.peer, item.tag, item.number});
  });
  lists.intact &= read_items(more.comms, [&](const event::Membership& item) {
    if (item.size < 1 || item.size > most_ranks) return;
    position.memberships.push_back(
        {item.comm, item.rank, item.size, item.collectives, std::string(item.maker)});
  });
  lists.intact &= read_items(more.channels, [&](const event::Channel& item) {
    position.channels.push_back({item.comm, item.peer, item.tag, item.sent, item.posted});
  });
}

void PositionFold::add_wait(int rank, const event::Wait& wait) {
  add_lists(rank, wait.lists);
  Lists lists = std::move(unfinished_.extract(rank).mapped());
  // A launcher may cut or drop a line, and a missing count would look like a message that was never sent.
  const bool whole = lists.intact && wait.parts == lists.parts;
  Position& position = lists.position;
  position.state = wait.state;
  position.occasion = wait.why;
  position.still_ms = wait.ms;
  position.call = wait.call;
  position.site = wait.text;
  position.any_will_do = wait.needs == record::Needs::any;
  position.has_more_pending = !whole || wait.more;
  position.counts_complete = whole && wait.exact;
  position.threads_may_call = wait.threads;
  position.may_work = wait.works;
  const auto before = facts_.positions.find(rank);
  if (before == facts_.positions.end() || before->second.still_ms > wait.ms) forget_stack(rank);
  forget(rank);
  if (position.occasion == Position::Occasion::precaution) facts_.moving.insert(rank);
  facts_.positions[rank] = std::move(position);
  ++changes_;
}

}  // namespace mpimedic::launch
