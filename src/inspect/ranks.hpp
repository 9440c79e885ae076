// Finds the ranks of a job among the processes of this node.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inspect/search.hpp"
#include "launch/system/posix.hpp"
#include "record/processes.hpp"

namespace mpimedic::inspect {

// As the process was started with them. None if it is not ours to read.
class Variables {
 public:
  explicit Variables(pid_t process);
  // Empty if unset.
  std::string_view operator()(const char* name) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

launch::Command command_of(pid_t process);

struct LocalRank {
  record::ProcessId process;
  int rank = -1;  // by its launcher's word; -1 if only its guard can tell
  int size = 0;   // 0 if unknown
  std::string launch;
};

struct Found {
  std::vector<LocalRank> ranks;
  std::vector<pid_t> sruns;   // which lead to more ranks,
  std::vector<pid_t> shells;  // and so does an ssh that runs a launcher's daemon
  int unreadable = 0;         // processes that may be ranks
};

Found find_ranks(const Search& search);

// For a rank's pid the whole launch is meant.
Search search_from(pid_t process);

}  // namespace mpimedic::inspect
