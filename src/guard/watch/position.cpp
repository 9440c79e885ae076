#include "guard/watch/position.hpp"

#include "guard/fatal/leaving.hpp"

#include <cstring>

#include "guard/process/settings.hpp"
#include "guard/watch/pending.hpp"
#include "record/format.hpp"

namespace mpimedic::guard::watch {
namespace {

constexpr unsigned most_parts_in_a_log = 3;
// All ranks report at once.
constexpr int most_channels_in_a_report = 1024;

// Joins list items into as few records as hold them.
class Lists {
 public:
  Lists(const char* id, unsigned most_parts) : id_(id), most_parts_(most_parts) {}

  void add(const event::Pending& item) { add_to(pending_, item); }
  void add(const event::Membership& item) { add_to(comms_, item); }
  void add(const event::Channel& item) { add_to(channels_, item); }

  bool complete() const { return complete_; }
  int records() const { return static_cast<int>(parts_) + 1; }

  void finish(event::Wait wait) const {
    wait.lists = lists();
    wait.parts = parts_;
    write_record_as(id_, wait);
  }

 private:
  // Of the three together, before the last item. srun cuts a line at 1 KiB.
  static constexpr std::size_t room = 725;
  using Items = record::FixedText<2 * room>;

  template <class Item>
  void add_to(Items& items, const Item& item) {
    if (pending_.size() + comms_.size() + channels_.size() > room) {
      if (parts_ == most_parts_) return void(complete_ = false);
      write_record_as(id_, event::Traffic{++parts_, lists()});
      pending_ = comms_ = channels_ = {};
    }
    record::append_item(items, item);
  }

  event::Lists lists() const { return {{pending_.view()}, {comms_.view()}, {channels_.view()}}; }

  const char* id_;
  unsigned most_parts_;
  unsigned parts_ = 0;
  Items pending_, comms_, channels_;
  bool complete_ = true;
};

std::uint32_t id_of(const ledger::Group* group) {
  if (group == nullptr) return 0;
  if (group->maker.get() == nullptr) return record::world_id;
  return std::max(static_cast<std::uint32_t>(group->id.get() >> 32), record::world_id + 1);
}

const char* call_name(const Call* call) { return call != nullptr ? call->name : ""; }

void list_pending(const PendingList& pending, Lists& lists) {
  for (const Pending& item : pending.items()) {
    lists.add(
        event::Pending{call_name(item.call), item.role, id_of(item.group), item.peer, item.tag, item.number});
  }
}

// Gives whether there was room for all.
bool list_traffic(Lists& lists) {
  ledger::for_each_group([&](const ledger::Group& group) {
    lists.add(event::Membership{id_of(&group), group.rank.get(), group.size.get(), group.collectives.get(),
                                call_name(group.maker.get())});
  });
  int channels = 0;
  ledger::for_each_communicator([&](const Communicator& communicator) {
    communicator.channels.for_each([&](const ledger::Channel& channel) {
      if (++channels > most_channels_in_a_report) return;
      lists.add(event::Channel{id_of(&communicator), channel.peer(), channel.tag(), channel.sent.count(),
                               channel.posted.count()});
    });
  });
  return channels <= most_channels_in_a_report && lists.complete();
}

bool waits(const ThreadCall& thread) { return thread.inside() && !thread.call.get()->polls; }

const ThreadCall* most_telling_thread() {
  const ThreadCall* chosen = nullptr;
  for (const ThreadCall& thread : ledger::thread_calls()) {
    if (thread.call.get() == nullptr) continue;
    if (waits(thread)) return &thread;
    if (chosen == nullptr || thread.call.get()->polls) chosen = &thread;
  }
  return chosen;
}

Line number_or_any(int number) { return number == record::any ? Line("any") : Line("%d", number); }

// " (source 1, tag 7, MPI_COMM_WORLD)"
Line arguments_text(const PendingList& pending) {
  if (pending.items().empty() || pending.items().front().role == Pending::Role::unknown) return {};
  const Pending& first = pending.items().front();
  if (is_collective_on_file_or_window(*first.call)) return {};
  const char* communicator =
      id_of(first.group) == record::world_id ? "MPI_COMM_WORLD" : "another communicator";
  const char* others = pending.items().size() > 1 ? ", and more" : "";
  if (first.role == Pending::Role::collective) return Line(" (%s%s)", communicator, others);
  return Line(" (%s %s, tag %s, %s%s)", first.role == Pending::Role::send ? "destination" : "source",
              number_or_any(first.peer).c_str(), number_or_any(first.tag).c_str(), communicator, others);
}

Line sentence(Occasion occasion, State state, std::int64_t still_ms, const Call& call, const Line& arguments,
              const Line& place) {
  const char* opening = occasion == Occasion::signal ? "at SIGTERM, " : "";
  const double seconds = static_cast<double>(still_ms) / 1000;
  switch (state) {
    case State::waiting:
    case State::polling:
      return Line("%s%s for %.0f s in %s%s%s", opening, state == State::waiting ? "waiting" : "polling",
                  seconds, call.name, arguments.c_str(), place.c_str());
    case State::outside:
      return Line("%soutside MPI for %.0f s, after %s%s", opening, seconds, call.name, place.c_str());
    case State::busy: break;
  }
  return Line("%sstill making MPI calls, last %s%s", opening, call.name, place.c_str());
}

// Gives the number of records. `wait` has its occasion, state, time and site.
int write_position(Lists lists, event::Wait wait, const Call& call, const PendingList& pending,
                   const Progress& before) {
  if (wait.state != State::outside) list_pending(pending, lists);
  wait.more = !lists.complete() || pending.is_cut_short();
  wait.exact = list_traffic(lists) && ledger::counts_are_complete();

  // The lists describe one moment only if nothing happened while they were made.
  const Progress after = Progress::now();
  if (after.calls != before.calls || (wait.state == State::waiting && !after.inside))
    wait.state = State::busy;

  wait.call = call.name;
  wait.needs = pending.any_will_do() ? record::Needs::any : record::Needs::all;
  wait.threads = ledger::others_may_call(call);
  lists.finish(wait);
  return lists.records();
}

}  // namespace

Progress Progress::now() {
  Progress progress;
  for (const ThreadCall& thread : ledger::thread_calls()) {
    progress.calls += thread.calls.get();
    progress.polls += thread.polls.get();
    progress.inside = progress.inside || (thread.call.get() != nullptr && waits(thread));
  }
  return progress;
}

int report_position(Occasion occasion, State state, std::int64_t still_ms, bool may_work, bool under_run) {
  const ThreadCall* thread = most_telling_thread();
  if (thread == nullptr || (!under_run && occasion == Occasion::signal && settings().quiet)) return 0;

  const Progress before = Progress::now();
  if (state == State::waiting && has_jumped_out(*thread)) state = State::outside;
  const Call& call = *thread->call.get();
  const PendingList pending(*thread);
  const CallSite site = program_site(*thread);
  Line place = under_run ? site.file_and_address() : site.describe();
  if (!under_run) {
    write_for_people(sentence(occasion, state, still_ms, call, arguments_text(pending), place));
    if (occasion == Occasion::signal && still_ms < record::notable_wait_ms) return 0;
    place = Line("%s", place.c_str() + std::min(std::strlen(" at "), std::strlen(place.c_str())));
  }

  return write_position(
      {under_run ? run_id() : record::log_id, under_run ? unsigned{INT32_MAX} : most_parts_in_a_log},
      {.why = occasion,
       .state = state,
       .ms = static_cast<std::uint64_t>(still_ms),
       .works = may_work,
       .text = place},
      call, pending, before);
}

// The site may be in a Fortran binding. Looking further would interrupt the thread, and `inspect` has its
// stack.
void tell_inspector(const record::KeeperSocket& inspector, State state, std::int64_t still_ms) {
  const ThreadCall* thread = most_telling_thread();
  if (thread == nullptr) return;
  const AnswerToInspector answer(inspector);
  fatal::repeat_last_words();
  const Progress before = Progress::now();
  if (state == State::waiting && has_jumped_out(*thread)) state = State::outside;
  const Line place = CallSite::returning_to(thread->caller.get()).file_and_address();
  write_position(
      {record::log_id, INT32_MAX},
      {.why = Occasion::stall, .state = state, .ms = static_cast<std::uint64_t>(still_ms), .text = place},
      *thread->call.get(), PendingList(*thread), before);
}

}  // namespace mpimedic::guard::watch
