// Random data: what a message carries, on which all ranks agree, and how each rank lays it out.
#pragma once

#include <string>

#include "mpi/support/datatype.hpp"
#include "mpi/support/random.hpp"

namespace mpimedic::test {

struct Layout {
  Type type;
  std::string name;
};

// `count` elements, each of `leaves` copies of `leaf`. So all its layouts have one signature and one size.
struct Payload {
  Layout leaf;
  int leaves;
  int count;
  int deepest_layout = 3;
  bool allows_structs = true;
};

enum class Leaves { any, plain };

// Sizes run from nothing to well past every MPI's eager limit.
Payload draw_payload(Random& random, Leaves kinds = Leaves::any);

// The same data as single leaves, for calls that an MPI gets wrong with derived types.
Payload without_layout(const Payload& payload);

// A nested datatype for one element. No two of its bytes overlap, however many elements there are.
Layout draw_layout(Random& random, const Payload& payload);

}  // namespace mpimedic::test
