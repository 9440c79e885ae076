// What Slurm knows of a job.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::launch {

// An empty member is unknown.
struct SlurmJob {
  std::string source;  // "scontrol" or "sacct"
  std::string id;      // as users write it: 12, 12_3 or 12+1
  std::string raw_id;
  std::string name;
  std::string user;
  std::string state;
  std::string cancelled_by;  // a user's id
  std::string exit_code;     // STATUS:SIGNAL
  std::string elapsed;
  std::string limit;
  std::string end;
  std::string first_node;
  std::string node_count;
  std::string restarts;
  std::string sluid;
  std::string directory;
  std::string output;  // may still hold Slurm's % patterns
  std::string error;
  std::string step_out_of_memory;  // the first such step
};

// One for each task of an array and each part of a heterogeneous job.
std::vector<SlurmJob> parse_scontrol(std::string_view text);
// From `sacct --parsable2`, with its heading.
std::vector<SlurmJob> parse_sacct(std::string_view text);

struct SlurmStep {
  std::string job;  // as `ask_slurm` takes it
  std::string number;
  std::string srun_host;
  std::string srun_pid;
};

// From `scontrol show step`.
std::vector<SlurmStep> parse_steps(std::string_view text);

struct SlurmAnswer {
  std::optional<SlurmJob> job;
  std::string why_not{};
};

// Asks scontrol, which forgets a job after minutes, and sacct, which not every site has. Throws a Failure if
// `id` is no job's id, or that of a whole array.
SlurmAnswer ask_slurm(const std::string& id);

// Where its standard output and error went, each file once.
std::vector<std::string> output_files(const SlurmJob& job);

// Whether a later job may have written that file.
bool was_written_after(const std::string& file, const SlurmJob& job);

}  // namespace mpimedic::launch
