// One look at the threads of live processes, which go on as they were.
//
// A thread is stopped only for as long as it takes to copy its registers and the top of its stack, and only
// if it cannot notice. Linux lets it go on if the tracer dies meanwhile.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "diagnose/stack/memory.hpp"
#include "diagnose/stack/system_call.hpp"
#include "record/incident.hpp"
#include "record/processes.hpp"

namespace mpimedic::diagnose {

struct ThreadSample {
  pid_t id = 0;
  char state = '?';               // as ps shows it
  std::string kernel_function{};  // that it waits in
  std::optional<SystemCall> call{};
  std::optional<record::Registers> registers{};
};

struct ProcessSample {
  pid_t id = 0;
  // The first thread, and a few that it may be waiting for. Empty if the process has ended.
  std::vector<ThreadSample> threads{};
  std::unique_ptr<MemoryFile> memory{};
  std::string obstacle{};  // to tracing, with what would remove it
};

// kernel.yama.ptrace_scope, which limits who may trace a process or read its memory. Nothing without Yama.
std::optional<std::uint64_t> ptrace_scope();

// A stop cuts a long read or write short, and /proc does not tell whether a running thread is in one. So such
// a thread is watched for a moment first, and is left alone from then on if it has moved large blocks.
class Sampler {
 public:
  std::vector<ProcessSample> sample(std::span<const pid_t> processes);

 private:
  struct History {
    record::Transfers transfers;
    bool moves_blocks = false;
  };

  void watch_new_threads(const std::vector<ProcessSample>& processes);
  bool moves_blocks(pid_t process, pid_t thread);
  void trace(std::vector<ProcessSample>& processes);

  std::map<pid_t, History> by_thread_;
};

}  // namespace mpimedic::diagnose
