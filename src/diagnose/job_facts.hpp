// What the ranks of a live job have said about themselves.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/rank_set.hpp"

namespace mpimedic::diagnose {

// The causes that the command itself finds; the guard's are in record/format.hpp.
namespace cause {
inline constexpr std::string_view gpu_not_used = "gpu-not-used";
inline constexpr std::string_view program_not_found = "program-not-found";
inline constexpr std::string_view program_not_executable = "program-not-executable";
}  // namespace cause

struct GpuCounters {
  std::uint64_t staged_calls = 0;
  std::uint64_t staged_bytes = 0;
  std::uint64_t native_calls = 0;
};

struct Message {
  std::string text;
  RankSet ranks;
};

// The errors of one cause, or all the notes.
struct MessageGroup {
  std::string cause;
  RankSet ranks;
  std::vector<Message> messages;  // distinct texts, in order of arrival
  std::uint64_t omitted = 0;      // records whose text came after `messages` was full
};

struct JobFacts {
  // Counts of processes: a rank number repeats when a job spawns, or a script starts several jobs.
  std::uint64_t attached = 0;    // started MPI under the guard
  std::uint64_t unfinished = 0;  // of those, sent no summary
  std::uint64_t unseen = 0;      // belong to the job, by its size, but said nothing

  bool mpi_claims_gpu = false;
  bool mpi_has_mpich_abi = false;
  bool gpu_used = false;
  bool driver_initialised = false;
  GpuCounters gpu;
  RankSet reporting_ranks;
  RankSet staging_ranks;
  RankSet native_ranks;
  std::map<std::string, std::set<std::string>> native_calls_by_memory;

  std::vector<MessageGroup> errors;  // in order of arrival
  MessageGroup notes;
};

}  // namespace mpimedic::diagnose
