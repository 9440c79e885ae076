// Neighbourhood collectives on grids, whose edges are MPI_PROC_NULL, and on both kinds of graph.
#include <array>

#include "mpi/differential/collective_call.hpp"

namespace mpimedic::test {
namespace {

struct Neighbourhood {
  MPI_Comm comm = MPI_COMM_NULL;
  std::vector<int> sources;
  std::vector<int> destinations;
};

Neighbourhood draw_grid(Step& step) {
  const int axes = step.shared.between(1, 2);
  const std::array sizes{ranks(), 1};
  const std::array periodic{step.shared.below(2), 0};
  step.describe(periodic[0] != 0 ? "periodic-grid" : "grid");
  Neighbourhood grid;
  MPI_Cart_create(MPI_COMM_WORLD, axes, sizes.data(), periodic.data(), 0, &grid.comm);
  for (int axis = 0; axis < axes; ++axis) {
    int below = 0;
    int above = 0;
    MPI_Cart_shift(grid.comm, axis, 1, &below, &above);
    grid.sources.insert(grid.sources.end(), {below, above});
  }
  grid.destinations = grid.sources;
  return grid;
}

// Every rank is linked to all others.
Neighbourhood complete_graph(Step& step) {
  step.describe("graph");
  Neighbourhood graph;
  std::vector<int> ends;
  std::vector<int> edges;
  for (int node = 0; node < ranks(); ++node) {
    for (const int other : step.shared.permutation(ranks())) {
      if (other == node) continue;
      edges.push_back(other);
      if (node == rank()) graph.sources.push_back(other);
    }
    ends.push_back(static_cast<int>(edges.size()));
  }
  graph.destinations = graph.sources;
  MPI_Graph_create(MPI_COMM_WORLD, ranks(), ends.data(), edges.data(), 0, &graph.comm);
  return graph;
}

// A rank's numbers of sources and of destinations differ, and either may be zero.
Neighbourhood draw_directed_graph(Step& step) {
  step.describe("directed-graph");
  Neighbourhood graph;
  for (const int pair : step.shared.permutation(ranks() * ranks())) {
    if (step.shared.one_in(2)) continue;
    if (pair % ranks() == rank()) graph.sources.push_back(pair / ranks());
    if (pair / ranks() == rank()) graph.destinations.push_back(pair % ranks());
  }
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, static_cast<int>(graph.sources.size()), graph.sources.data(),
                                 MPI_UNWEIGHTED, static_cast<int>(graph.destinations.size()),
                                 graph.destinations.data(), MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph.comm);
  return graph;
}

void exchange_equal_blocks(CollectiveCall& c, const Neighbourhood& n, bool same_to_all) {
  const int count = c.payload.count;
  MPI_Datatype out_type = c.step.layout_for(c.payload);
  MPI_Datatype in_type = c.step.layout_for(c.payload);
  const void* out =
      c.input({{count * (same_to_all ? 1 : static_cast<int>(n.destinations.size())), 0, out_type}});
  void* in = c.output({{count * static_cast<int>(n.sources.size()), 0, in_type}});
  if (same_to_all) {
    RUN_COLLECTIVE(c, in, Neighbor_allgather, neighbor_allgather, out, count, out_type, in, count, in_type,
                   c.comm);
  } else {
    RUN_COLLECTIVE(c, in, Neighbor_alltoall, neighbor_alltoall, out, count, out_type, in, count, in_type,
                   c.comm);
  }
}

void gather_own_blocks(CollectiveCall& c, const Neighbourhood& n) {
  const Field one{c.count_between(rank(), rank()), 0, c.step.layout_for(c.payload)};
  const Blocks all = c.v_blocks(static_cast<int>(n.sources.size()),
                                [&](int slot) { return c.count_between(n.sources[slot], n.sources[slot]); });
  const void* out = c.input({one});
  void* in = c.output(all.fields);
  RUN_COLLECTIVE(c, in, Neighbor_allgatherv, neighbor_allgatherv, out, one.count, one.type, in, all.counts,
                 all.displacements, all.type, c.comm);
}

void exchange_own_blocks(CollectiveCall& c, const Neighbourhood& n, bool own_types) {
  const auto blocks_for = [&](const std::vector<int>& neighbours) {
    const auto count_of = [&](int slot) { return c.count_between(rank(), neighbours[slot]); };
    const int slots = static_cast<int>(neighbours.size());
    return own_types ? c.w_blocks(slots, count_of) : c.v_blocks(slots, count_of);
  };
  const Blocks from = blocks_for(n.destinations);
  const Blocks to = blocks_for(n.sources);
  const void* out = c.input(from.fields);
  void* in = c.output(to.fields);
  if (own_types) {
    RUN_COLLECTIVE(c, in, Neighbor_alltoallw, neighbor_alltoallw, out, from.counts, from.displacements,
                   from.types.data(), in, to.counts, to.displacements, to.types.data(), c.comm);
  } else {
    RUN_COLLECTIVE(c, in, Neighbor_alltoallv, neighbor_alltoallv, out, from.counts, from.displacements,
                   from.type, in, to.counts, to.displacements, to.type, c.comm);
  }
}

void talk_to_neighbours(Step& step) {
  const Neighbourhood n = step.shared.pick({draw_grid, draw_grid, complete_graph, draw_directed_graph})(step);
  const Communicator comm(n.comm);
  CollectiveCall c(step, comm);
  // MPICH 4.0 mixes up the numbers of sources and destinations in the `w` call.
  const bool may_use_w =
      library() != Library::mpich_4 || on_all_ranks(n.sources.size() == n.destinations.size());
  switch (step.shared.below(5)) {
    case 0: return exchange_equal_blocks(c, n, true);
    case 1: return exchange_equal_blocks(c, n, false);
    case 2: return gather_own_blocks(c, n);
    case 3: return exchange_own_blocks(c, n, false);
    default: return exchange_own_blocks(c, n, may_use_w);
  }
}

const Family neighbourhoods_family("neighbourhoods", 4, talk_to_neighbours);

}  // namespace
}  // namespace mpimedic::test
