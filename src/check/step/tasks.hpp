// The step's two tasks.
#pragma once

#include <string>

#include "check/interruption.hpp"
#include "check/step/messages.hpp"
#include "launch/system/program_search.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {

struct Step {
  record::probe::Task task;
  launch::Command program;
  launch::ProgramSearch search;
  Reporter reporter;
  launch::Waiter waiter{requests_to_end()};

  std::chrono::milliseconds start_limit() const { return std::chrono::milliseconds(task.start_ms); }
};

// "was killed by SIGSEGV" or "exited with status 1", from a status of wait(2).
std::string ending_text(int status);

// Of this process, as far as the hard limit allows. The name is one of record::probe::limits.
void set_limit(std::string_view name, std::string_view value);

// Both return false if the rank has failed, and have said why.
bool scout(const Step& step);
bool run_probe(const Step& step);

}  // namespace mpimedic::check
