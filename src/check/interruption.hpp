// What ends a check, in the command and in its steps.
#pragma once

#include "launch/system/waiter.hpp"

namespace mpimedic::check {

using launch::die_of;
using launch::Interrupted;
using Clock = launch::Waiter::Clock;

inline sigset_t requests_to_end() {
  sigset_t requests = launch::unless_ignored({SIGTERM, SIGHUP, SIGQUIT, SIGPIPE});
  // nohup means it, but a shell ignores SIGINT for each job that it puts in the background.
  sigaddset(&requests, SIGINT);
  return requests;
}

}  // namespace mpimedic::check
