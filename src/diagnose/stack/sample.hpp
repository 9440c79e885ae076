// One look at the threads of live processes, which go on as they were.
//
// A thread is stopped only for as long as it takes to copy its registers and the top of its stack, and only
// if it cannot notice. Linux lets it go on if the tracer dies meanwhile.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "diagnose/stack/memory.hpp"
#include "diagnose/stack/system_call.hpp"
#include "record/incident.hpp"

namespace mpimedic::diagnose {

struct ThreadSample {
  pid_t id = 0;
  char state = '?';               // as ps shows it
  std::string kernel_function{};  // that it waits in
  std::optional<SystemCall> call{};
  std::optional<record::Registers> registers{};
  std::uint64_t transferred = 0;  // bytes that it has read and written so far
};

struct ProcessSample {
  pid_t id = 0;
  // The first thread, and a few that it may be waiting for. Empty if the process has ended.
  std::vector<ThreadSample> threads{};
  std::unique_ptr<MemoryFile> memory{};
  std::string obstacle{};  // to tracing, with what would remove it
};

std::vector<ProcessSample> sample_processes(std::span<const pid_t> processes);

}  // namespace mpimedic::diagnose
