// What a rank that makes no progress in MPI does with its time. A loop that polls may be a wait, or a
// computation that looks for a message between its steps.
#pragma once

#include <cstdint>
#include <vector>

#include "record/processes.hpp"

namespace mpimedic::guard::watch {

enum class Effort : std::uint8_t {
  none,     // it waits in MPI, does nothing but poll, or makes no MPI call at all
  unclear,  // it sleeps or does a little between its polls, or another thread runs meanwhile
  working,  // it computes between its polls, or reads or writes files
};

// For the watchdog, and only where polls are timed.
class EffortMeter {
 public:
  void restart();
  // Since the last restart.
  Effort read() const;

 private:
  struct Thread {
    int id = 0;
    std::int64_t polls = 0, polling_ns = 0, cpu_ns = 0;
    bool inside = false;
  };
  struct Sample {
    static Sample now();

    std::int64_t time_ns = 0;
    std::int64_t cpu_ns = 0;  // of all threads but the watchdog
    std::uint64_t file_bytes = 0;
    std::vector<Thread> threads;
    record::Transfers transfers{};
    std::uint64_t written_by_children = 0;
  };

  Sample start_;
};

}  // namespace mpimedic::guard::watch
