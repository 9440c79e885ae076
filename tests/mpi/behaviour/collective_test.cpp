// Blocking collectives that move data. Every block has holes, and the `v` and `w` forms leave gaps.
#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

// The arrays of a `v` or `w` call: one block per peer, in reverse order, with gaps.
struct Gapped {
  Gapped(int peers, const std::function<int(int)>& count_of, const std::function<MPI_Datatype(int)>& type_of)
      : counts(peers), displacements(peers), byte_displacements(peers), types(peers), fields(peers) {
    MPI_Aint end = 0;
    for (int peer = peers - 1; peer >= 0; --peer) {
      counts[peer] = count_of(peer);
      types[peer] = type_of(peer);
      const MPI_Aint extent = extent_of(types[peer]);
      displacements[peer] = static_cast<int>(end / extent) + 3;
      byte_displacements[peer] = static_cast<int>(displacements[peer] * extent);
      fields[peer] = {counts[peer], byte_displacements[peer], types[peer]};
      end = byte_displacements[peer] + counts[peer] * extent;
    }
  }

  Gapped(int peers, const std::function<int(int)>& count_of, MPI_Datatype type)
      : Gapped(peers, count_of, [type](int) { return type; }) {}

  std::vector<int> counts;
  std::vector<int> displacements;
  std::vector<int> byte_displacements;
  std::vector<MPI_Datatype> types;
  std::vector<Field> fields;
};

// One trial of a collective.
struct Party {
  Trial& trial;
  int count;
  MPI_Datatype type;
  MPI_Comm comm;
  bool inter;

  // On an intercommunicator, the last rank of the larger side is the root, so that it may have idle mates.
  bool is_root() const { return rank() == ranks() - 1; }
  int root() const {
    if (!inter) return ranks() - 1;
    if (rank() == 0) return peers(comm) - 1;
    return is_root() ? MPI_ROOT : MPI_PROC_NULL;
  }

  int total() const { return count * peers(comm); }
  void* input(int elements) const { return trial.input(elements, type); }
  void* output(int elements) const { return trial.output(elements, type); }
  // Blank, but for this rank's own block.
  void* output_around(const std::vector<Field>& fields, const Field& own) const {
    void* data = trial.output(fields);
    trial.refill(data, own);
    return data;
  }
  void* output_around_own_block() const {
    return output_around({{total(), 0, type}}, {count, extent_of(type) * count * rank(), type});
  }

  // In a `v` call each rank has its own count, and that of rank 1 of 3 is zero.
  int share_of(int member) const { return member == 1 && !inter && ranks() > 2 ? 0 : count + member; }
  int share() const { return share_of(rank(comm)); }
  Gapped shares() const {
    return {peers(comm), [this](int peer) { return share_of(peer); }, type};
  }
  // The same on both ends, as in-place calls require.
  int count_with(int peer) const { return count + peer + rank(comm); }
};

void expect_collective_works(const std::function<void(const Party&)>& call, MPI_Comm comm = MPI_COMM_WORLD) {
  const Type holes = ints_with_holes();
  expect_same_as_on_host([&](Trial& trial, int count) {
    call({trial, count / 3, holes, comm, comm != MPI_COMM_WORLD});
  });
}

void expect_works_between_groups_too(const std::function<void(const Party&)>& call) {
  expect_collective_works(call);
  SCOPED_TRACE("on an intercommunicator");
  expect_collective_works(call, Communicator::between_first_and_rest());
}

TEST(Collective, Bcast) {
  expect_works_between_groups_too([](const Party& p) {
    MPI_Bcast(p.is_root() ? p.input(p.count) : p.output(p.count), p.count, p.type, p.root(), p.comm);
  });
}

TEST(Collective, Gather) {
  expect_works_between_groups_too([](const Party& p) {
    MPI_Gather(p.trial.input(3 * p.count, MPI_INT), 3 * p.count, MPI_INT, p.output(p.total()), p.count,
               p.type, p.root(), p.comm);
  });
}

TEST(Collective, Gatherv) {
  expect_works_between_groups_too([](const Party& p) {
    const Gapped in = p.shares();
    MPI_Gatherv(p.input(p.share()), p.share(), p.type, p.trial.output(in.fields), in.counts.data(),
                in.displacements.data(), p.type, p.root(), p.comm);
  });
}

TEST(Collective, Scatter) {
  expect_works_between_groups_too([](const Party& p) {
    MPI_Scatter(p.input(p.total()), p.count, p.type, p.trial.output(3 * p.count, MPI_INT), 3 * p.count,
                MPI_INT, p.root(), p.comm);
  });
}

TEST(Collective, Scatterv) {
  expect_works_between_groups_too([](const Party& p) {
    const Gapped out = p.shares();
    MPI_Scatterv(p.trial.input(out.fields), out.counts.data(), out.displacements.data(), p.type,
                 p.output(p.share()), p.share(), p.type, p.root(), p.comm);
  });
}

TEST(Collective, Allgather) {
  expect_works_between_groups_too([](const Party& p) {
    MPI_Allgather(p.input(p.count), p.count, p.type, p.output(p.total()), p.count, p.type, p.comm);
  });
}

TEST(Collective, Allgatherv) {
  expect_works_between_groups_too([](const Party& p) {
    const Gapped in = p.shares();
    MPI_Allgatherv(p.input(p.share()), p.share(), p.type, p.trial.output(in.fields), in.counts.data(),
                   in.displacements.data(), p.type, p.comm);
  });
}

TEST(Collective, Alltoall) {
  expect_works_between_groups_too([](const Party& p) {
    MPI_Alltoall(p.trial.input(3 * p.total(), MPI_INT), 3 * p.count, MPI_INT, p.output(p.total()), p.count,
                 p.type, p.comm);
  });
}

Gapped pairwise_blocks(const Party& p) {
  return {peers(p.comm), [&](int peer) { return p.count_with(peer); }, p.type};
}

// Every other peer's block is plain ints.
Gapped pairwise_blocks_of_two_types(const Party& p, int plain_parity) {
  const auto plain = [&](int peer) { return peer % 2 == plain_parity; };
  return {peers(p.comm), [&](int peer) { return p.count_with(peer) * (plain(peer) ? 3 : 1); },
          [&](int peer) { return plain(peer) ? MPI_INT : p.type; }};
}

TEST(Collective, Alltoallv) {
  expect_works_between_groups_too([](const Party& p) {
    const Gapped blocks = pairwise_blocks(p);
    MPI_Alltoallv(p.trial.input(blocks.fields), blocks.counts.data(), blocks.displacements.data(), p.type,
                  p.trial.output(blocks.fields), blocks.counts.data(), blocks.displacements.data(), p.type,
                  p.comm);
  });
}

TEST(Collective, Alltoallw) {
  expect_works_between_groups_too([](const Party& p) {
    const Gapped out = pairwise_blocks_of_two_types(p, 0);
    const Gapped in = pairwise_blocks_of_two_types(p, 1);
    MPI_Alltoallw(p.trial.input(out.fields), out.counts.data(), out.byte_displacements.data(),
                  out.types.data(), p.trial.output(in.fields), in.counts.data(), in.byte_displacements.data(),
                  in.types.data(), p.comm);
  });
}

TEST(Collective, ScattervMaySendOneBlockToAll) {
  expect_collective_works([](const Party& p) {
    const std::vector<int> counts(ranks(), p.count);
    const std::vector<int> displacements(ranks(), 2);
    MPI_Scatterv(p.input(p.count + 2), counts.data(), displacements.data(), p.type, p.output(p.count),
                 p.count, p.type, p.root(), p.comm);
  });
}

TEST(Collective, GathervWithNegativeDisplacements) {
  expect_collective_works([](const Party& p) {
    Gapped in = p.shares();
    for (int peer = 0; peer < ranks(); ++peer) {
      in.displacements[peer] -= p.count;
      in.fields[peer].offset -= p.count * extent_of(p.type);
    }
    MPI_Gatherv(p.input(p.share()), p.share(), p.type, p.trial.output(in.fields), in.counts.data(),
                in.displacements.data(), p.type, p.root(), p.comm);
  });
}

TEST(Collective, GatherInterleavesColumns) {
  const Type column = resized(strided(few, 1, ranks() + 1, MPI_INT), 0, sizeof(int));
  expect_same_as_on_host([&](Trial& trial) {
    MPI_Gather(trial.input(few, MPI_INT), few, MPI_INT, trial.output(ranks(), column), 1, column, 0,
               MPI_COMM_WORLD);
  });
}

TEST(InPlace, Gather) {
  expect_collective_works([](const Party& p) {
    MPI_Gather(p.is_root() ? MPI_IN_PLACE : p.input(p.count), p.count, p.type, p.output_around_own_block(),
               p.count, p.type, p.root(), p.comm);
  });
}

TEST(InPlace, Gatherv) {
  expect_collective_works([](const Party& p) {
    const Gapped in = p.shares();
    MPI_Gatherv(p.is_root() ? MPI_IN_PLACE : p.input(p.share()), p.share(), p.type,
                p.output_around(in.fields, in.fields[rank()]), in.counts.data(), in.displacements.data(),
                p.type, p.root(), p.comm);
  });
}

TEST(InPlace, Scatter) {
  expect_collective_works([](const Party& p) {
    MPI_Scatter(p.input(p.total()), p.count, p.type, p.is_root() ? MPI_IN_PLACE : p.output(p.count), p.count,
                p.type, p.root(), p.comm);
  });
}

TEST(InPlace, Scatterv) {
  expect_collective_works([](const Party& p) {
    const Gapped out = p.shares();
    MPI_Scatterv(p.trial.input(out.fields), out.counts.data(), out.displacements.data(), p.type,
                 p.is_root() ? MPI_IN_PLACE : p.output(p.share()), p.share(), p.type, p.root(), p.comm);
  });
}

TEST(InPlace, Allgather) {
  expect_collective_works([](const Party& p) {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, p.output_around_own_block(), p.count, p.type, p.comm);
  });
}

TEST(InPlace, Allgatherv) {
  expect_collective_works([](const Party& p) {
    const Gapped in = p.shares();
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, p.output_around(in.fields, in.fields[rank()]),
                   in.counts.data(), in.displacements.data(), p.type, p.comm);
  });
}

TEST(InPlace, Alltoall) {
  expect_collective_works([](const Party& p) {
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, p.trial.in_out(p.total(), p.type), p.count, p.type,
                 p.comm);
  });
}

TEST(InPlace, Alltoallv) {
  expect_collective_works([](const Party& p) {
    const Gapped blocks = pairwise_blocks(p);
    MPI_Alltoallv(MPI_IN_PLACE, nullptr, nullptr, MPI_DATATYPE_NULL, p.trial.in_out(blocks.fields),
                  blocks.counts.data(), blocks.displacements.data(), p.type, p.comm);
  });
}

TEST(InPlace, Alltoallw) {
  expect_collective_works([](const Party& p) {
    const Gapped blocks = pairwise_blocks_of_two_types(p, 0);
    MPI_Alltoallw(MPI_IN_PLACE, nullptr, nullptr, nullptr, p.trial.in_out(blocks.fields),
                  blocks.counts.data(), blocks.byte_displacements.data(), blocks.types.data(), p.comm);
  });
}

// Open MPI's pipeline cuts a broadcast into segments by count and type size. A rank whose staged type
// differed from the program's in either would cut elsewhere than a rank that stages nothing. It has a launch
// of its own.
TEST(SegmentedBcast, StagingKeepsCountAndTypeSize) {
  constexpr int doubles = 30'000;
  const Type spread = strided(doubles, 1, 2, MPI_DOUBLE);
  const Type dense = contiguous(doubles, MPI_DOUBLE);
  const Type triple = strided(3, 1, 2, MPI_DOUBLE);
  const Type dense_triple = contiguous(3, MPI_DOUBLE);
  const auto broadcast = [](int count, MPI_Datatype on_root, MPI_Datatype elsewhere) {
    expect_same_as_on_host([&](Trial& trial) {
      MPI_Datatype type = rank() == 0 ? on_root : elsewhere;
      MPI_Bcast(rank() == 0 ? trial.input(count, type) : trial.output(count, type), count, type, 0,
                MPI_COMM_WORLD);
    });
  };
  broadcast(1, dense, spread);
  broadcast(1, spread, dense);
  broadcast(doubles / 3, triple, dense_triple);
}

TEST(Collective, ScattervIntoALargerBufferLeavesTheTail) {
  expect_same_as_on_host([](Trial& trial) {
    const std::vector<int> counts(ranks(), few);
    std::vector<int> displacements(ranks());
    for (int peer = 0; peer < ranks(); ++peer) displacements[peer] = peer * few;
    const int room = rank() == 0 ? few : 2 * few;
    MPI_Scatterv(trial.input(few * ranks(), MPI_INT), counts.data(), displacements.data(), MPI_INT,
                 trial.output(room, MPI_INT), room, MPI_INT, 0, MPI_COMM_WORLD);
  });
}

}  // namespace
}  // namespace mpimedic::test
