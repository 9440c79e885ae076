// The groups of ranks that the cells run on.
#pragma once

#include "probe/mpi.hpp"
#include "record/cells.hpp"

namespace mpimedic::probe {

struct Topology {
  Group world;
  Group node;
  // All ranks, in an order that takes one from each node in turn.
  Group across;
  int first_on_node = 0;  // its rank in the world

  // Collective.
  static Topology find();

  const Group& group(record::Scope scope) const { return scope == record::Scope::same_node ? node : across; }
};

// The errno with which this rank fails to read the memory of the next on its node, or 0. Collective.
int cross_memory_error(const Group& node);

}  // namespace mpimedic::probe
