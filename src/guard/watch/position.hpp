// Writes where this rank is: the `wait` record of record/events.hpp, and without `run` a line for people.
#pragma once

#include <cstdint>

#include "guard/ledger/thread_calls.hpp"
#include "guard/process/call_site.hpp"
#include "record/keeper_socket.hpp"

namespace mpimedic::guard::watch {

using State = record::RankState;
using record::Occasion;

// Calls that threads have entered so far.
struct Progress {
  static Progress now();

  std::uint64_t calls = 0;
  std::uint64_t polls = 0;
  bool inside = false;  // some thread is in a call that waits

  bool operator==(const Progress&) const = default;
};

// program_site.cpp: where the program made another thread's call. For the watchdog only.
CallSite program_site(const ledger::ThreadCall& thread);

// Gives the number of records that it took.
int report_position(Occasion occasion, State state, std::int64_t still_ms, bool may_work, bool under_run);

void tell_inspector(const record::KeeperSocket& inspector, State state, std::int64_t still_ms);

}  // namespace mpimedic::guard::watch
