#pragma once

namespace mpimedic::guard {

// One instance, made on first use and never destroyed: programs call MPI from constructors and from exit
// handlers, and by then MPI or the driver may be gone.
template <class State>
State& immortal() {
  static State& state = *new State;
  return state;
}

}  // namespace mpimedic::guard
