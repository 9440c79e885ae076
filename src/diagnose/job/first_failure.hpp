// The rank that failed first, by the clocks of the nodes. What came after it may be a mere consequence.
#pragma once

#include <optional>
#include <string>

#include "diagnose/hang/position_text.hpp"
#include "diagnose/job/job_facts.hpp"

namespace mpimedic::diagnose {

struct FirstFailure {
  enum class Kind : std::uint8_t {
    crash,
    own_choice,   // the program called MPI_Abort, or exited with a status of its own
    left_early,   // it exited with status 0, without MPI_Finalize
    mpi_error,    // MPI ended the job for an error in its call
    unexplained,  // MPI ended the process, or a signal that we could not catch
  };

  Kind kind;
  int rank;
  std::uint64_t time;
  std::string text;    // "rank 3 on node17 failed first: it called MPI_Abort with code 2 at ..."
  std::string deed{};  // "called MPI_Abort with code 2 at ..."
};

// Ranks that had been asked to end do not count.
std::optional<FirstFailure> first_failure(const JobFacts& facts, const SiteLookup& look_up);

}  // namespace mpimedic::diagnose
