#include "launch/watch/stack_records.hpp"

#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::uint32_t most_levels = 64;

// As it will be written, where a byte may take three.
std::string fitting_start(std::string text, std::size_t room) {
  if (record::escaped(text).size() <= room) return text;
  text.resize(std::min(text.size(), room));
  while (record::escaped(text).size() > room) text.pop_back();
  return text + "...";
}

std::string fitting_path(const std::string& path) {
  constexpr std::size_t room = 400;
  return record::escaped(path).size() <= room ? path
                                              : fitting_start(std::string(record::file_name(path)), room);
}

}  // namespace

std::vector<event::Frame> frame_events(const std::vector<diagnose::Frame>& frames) {
  constexpr std::size_t room_for_function = 350;
  std::vector<event::Frame> events;
  events.reserve(frames.size());
  for (const diagnose::Frame& frame : frames) {
    const bool has_source = !frame.file.empty();
    events.push_back({static_cast<std::uint32_t>(events.size()),
                      fitting_start(frame.function, room_for_function), fitting_path(frame.file), frame.line,
                      has_source ? "" : fitting_path(frame.object), has_source ? 0 : frame.offset,
                      frame.owner == diagnose::Owner::program, frame.interpreted});
  }
  return events;
}

std::string snapshot_lines(std::string_view run_id, int rank, const record::LaunchId& launch,
                           const diagnose::Snapshot& snapshot, int size) {
  std::string lines;
  for (const event::Frame& frame : frame_events(snapshot.frames))
    lines += record::OutputLine(run_id, rank, launch, frame).view();
  const event::Snapshot last{snapshot.pid,    snapshot.host, snapshot.activity, snapshot.call,
                             snapshot.change, size,          snapshot.obstacle, snapshot.state};
  return lines.append(record::OutputLine(run_id, rank, launch, last).view());
}

void FrameFold::add(const RankRecord& record) {
  const std::optional<event::Frame> frame = record.as<event::Frame>();
  if (!frame || frame->level >= most_levels) return;
  std::vector<diagnose::Frame>& frames = by_rank_[record.rank];
  if (frame->level < frames.size()) frames.clear();
  frames.push_back({.function = frame->function,
                    .file = frame->file,
                    .line = frame->line,
                    .object = frame->object,
                    .offset = frame->offset,
                    .owner = frame->own ? diagnose::Owner::program : diagnose::Owner::unknown,
                    .interpreted = frame->python});
}

std::vector<diagnose::Frame> FrameFold::take(int rank) {
  auto entry = by_rank_.extract(rank);
  return entry ? std::move(entry.mapped()) : std::vector<diagnose::Frame>();
}

std::optional<diagnose::Snapshot> FrameFold::snapshot_in(const RankRecord& record) {
  const std::optional<event::Snapshot> last = record.as<event::Snapshot>();
  if (!last) return std::nullopt;
  return diagnose::Snapshot{
      std::string(last->host), last->process,     last->activity, std::string(last->text),
      std::string(last->call), take(record.rank), last->obstacle, last->change};
}

}  // namespace mpimedic::launch
