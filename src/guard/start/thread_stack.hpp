// The guard's half of --fix for the stack.
#pragma once

namespace mpimedic::guard::start {

// glibc takes the stack limit, which `exec` has made very large, as the size of every thread's stack. This
// sets the size that `exec` has chosen for them. Call before a thread is made: other libraries' constructors
// run before ours.
void set_default_thread_stack();

}  // namespace mpimedic::guard::start
