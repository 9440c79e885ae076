// The limits of a process that MPI jobs run into.
#pragma once

#include <sys/resource.h>

#include <string>
#include <vector>

#include "record/size_text.hpp"

namespace mpimedic::record {

// "ulimit -s=8 MiB", for each of them.
inline std::vector<std::string> own_limits() {
  struct Kind {
    char option;
    decltype(RLIMIT_STACK) resource;
    bool is_size;
  };
  std::vector<std::string> limits;
  for (const Kind kind :
       {Kind{'s', RLIMIT_STACK, true}, Kind{'l', RLIMIT_MEMLOCK, true}, Kind{'v', RLIMIT_AS, true},
        Kind{'d', RLIMIT_DATA, true}, Kind{'f', RLIMIT_FSIZE, true}, Kind{'n', RLIMIT_NOFILE, false},
        Kind{'u', RLIMIT_NPROC, false}}) {
    rlimit limit{};
    getrlimit(kind.resource, &limit);
    limits.push_back(std::string("ulimit -") + kind.option + '=' +
                     (limit.rlim_cur == RLIM_INFINITY ? "unlimited"
                      : kind.is_size                  ? size_text(limit.rlim_cur)
                                                      : std::to_string(limit.rlim_cur)));
  }
  return limits;
}

}  // namespace mpimedic::record
