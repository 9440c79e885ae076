// A name on which the ranks of one MPI_COMM_WORLD on one node agree without a message, and which no other
// running job has. Only the launcher can give one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace mpimedic::guard::direct {

class JobName {
 public:
  // Before MPI_Init, which changes the launcher's variables.
  static JobName find();

  // Nothing if no launcher calls this process by that rank: the variables are then another job's, inherited.
  std::optional<std::uint64_t> for_rank(int rank, int size) const;

 private:
  std::uint64_t digest_ = 0;
  std::vector<int> ranks_;
};

}  // namespace mpimedic::guard::direct
