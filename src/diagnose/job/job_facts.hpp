// What the ranks of a live job have said about themselves.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/job/ending.hpp"
#include "diagnose/job/last_words.hpp"
#include "diagnose/rank_set.hpp"
#include "diagnose/report.hpp"
#include "record/gpu_vendor.hpp"

namespace mpimedic::diagnose {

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

// The ranks that died alike. The time and the evidence are those of the first.
struct Crash {
  Finding finding;
  int rank = -1;
  int signal = 0;
  std::uint64_t time = 0;
};

// A rank's last act: MPI_Abort, or an exit from inside another MPI call, which is MPI's own doing.
struct Abort {
  int rank = -1;
  std::uint64_t time = 0;
  std::string call;
  std::string code;
  std::string site;
};

struct Deaths {
  std::vector<Crash> crashes;       // earliest first
  std::vector<RankEnding> endings;  // earliest first
  std::optional<Abort> first_abort;
  std::vector<LastWords> last_words;  // a rank may have several, from the launches of a script
  std::vector<MessageEnd> sent;       // to a rank whose receive has failed
  bool has_handled_fault = false;     // one went to a program's own handler, which never returned
};

struct JobFacts {
  // Counts of processes: a rank number repeats when a job spawns, or a script starts several jobs.
  std::uint64_t attached = 0;    // started MPI under the guard
  std::uint64_t unfinished = 0;  // of those, sent no summary
  std::uint64_t unseen = 0;      // belong to the job, by its size, but have not attached
  std::uint64_t starting = 0;    // of those, were last heard of as they entered MPI_Init

  std::string library;           // its own words for its name and version
  std::string foreign_launcher;  // names a launcher and a library of different families
  bool has_other_gpu = false;    // a rank has loaded a GPU runtime that the guard does not see
  bool cannot_stage = false;     // a rank has failed the self-test
  bool reached_init = false;
  bool mpi_has_mpich_abi = false;
  bool gpu_used = false;
  record::GpuVendors claimed_gpus;  // by the MPI
  record::GpuVendors used_gpus;
  record::GpuVendors passed_gpus;  // whose memory went to MPI
  record::GpuVendors initialised_gpus;
  record::GpuVendors gpus_at_hand;  // on the nodes, or with a runtime in the ranks
  GpuCounters gpu;
  RankSet reporting_ranks;
  RankSet staging_ranks;
  RankSet direct_ranks;
  RankSet native_ranks;
  std::map<std::string, std::set<std::string>> native_calls_by_memory;
  std::set<std::string> readable_memory;  // those of its kinds that the CPU could always read

  std::vector<MessageGroup> errors;  // in order of arrival
  MessageGroup notes;
  Deaths deaths;

  // Those that a finding is about.
  record::GpuVendors gpus() const { return passed_gpus.or_else(used_gpus); }
  bool mpi_claims_gpu() const { return claimed_gpus.has_any(gpus().or_else(claimed_gpus)); }
};

}  // namespace mpimedic::diagnose
