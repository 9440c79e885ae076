#include "cli/explain_job.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "cli/console.hpp"
#include "launch/scheduler/slurm_verdict.hpp"

namespace mpimedic::cli {
namespace {

// Empty if it can be read as this job's.
std::string obstacle_to(const std::string& file, const launch::SlurmJob& job) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0 || access(file.c_str(), R_OK) != 0) return std::strerror(errno);
  if (!S_ISREG(status.st_mode)) return "it is no regular file";
  return launch::was_written_after(file, job)
             ? "it was written after the job had ended, perhaps by another job"
             : "";
}

}  // namespace

FoundJob find_job(const std::string& id, const std::vector<std::string>& given_files) {
  const launch::SlurmAnswer answer = launch::ask_slurm(id);
  FoundJob found{answer.job, given_files};
  if (!answer.job) {
    const std::string unknown = fmt::format("Slurm has no record of job {}{}", id,
                                            answer.why_not.empty() ? "" : " (" + answer.why_not + ')');
    const std::string usual = fmt::format("slurm-{}.out", id);
    if (found.files.empty() && access(usual.c_str(), R_OK) == 0) found.files.push_back(usual);
    if (found.files.empty())
      throw launch::Failure(
          fmt::format("{}, and there is no {} here; give the job's output as a file", unknown, usual));
    warn(fmt::format("{}; reading {} alone", unknown, found.files.front()));
    return found;
  }

  warn("Slurm says of " + launch::state_text(*answer.job));
  if (!given_files.empty()) return found;
  for (const std::string& file : launch::output_files(*answer.job)) {
    if (const std::string obstacle = obstacle_to(file, *answer.job); !obstacle.empty()) {
      found.problems.push_back(fmt::format(
          "{} was not read: {}. To name the output: mpimedic explain --job {} FILE", file, obstacle, id));
    } else {
      warn("reading " + file);
      found.files.push_back(file);
    }
  }
  return found;
}

}  // namespace mpimedic::cli
