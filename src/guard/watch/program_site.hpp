#pragma once

#include "guard/process/call_site.hpp"
#include "guard/watch/thread_calls.hpp"

namespace mpimedic::guard::watch {

// Where the program made another thread's call. For the watchdog only.
CallSite program_site(const ThreadCall& thread);

}  // namespace mpimedic::guard::watch
