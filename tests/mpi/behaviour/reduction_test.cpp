// Blocking reductions, with MPI's operations and with the program's.
#include <cstring>
#include <numeric>

#include "mpi/behaviour/ring.hpp"
#include "mpi/support/user_operation.hpp"

namespace mpimedic::test {
namespace {

struct Reduction {
  Trial& trial;
  int count;
  MPI_Datatype type;
  MPI_Op op;

  void* input(int elements) const { return trial.input(elements, type); }
  void* output(int elements) const { return trial.output(elements, type); }
  void* in_out(int elements) const { return trial.in_out(elements, type); }

  // An in-place scatter may leave anything after this rank's share.
  void forget(const void* data, int kept, int total) const {
    trial.refill(data, {total - kept, kept * extent_of(type), type});
  }
};

void expect_reduction_works(const std::function<void(const Reduction&)>& call,
                            UserOperation::Order order = UserOperation::ordered) {
  expect_same_as_on_host([&](Trial& trial, int count) { call({trial, count, MPI_INT, MPI_SUM}); });

  SCOPED_TRACE("with a user operation on a type with holes");
  const Type holes = ints_with_holes();
  const UserOperation operation(holes, order);
  expect_same_as_on_host([&](Trial& trial) { call({trial, few, holes, operation}); });
}

void expect_reduce_scatter_works(const std::function<void(const Reduction&)>& call) {
  expect_reduction_works(call,
                         can_reduce_scatter_in_order() ? UserOperation::ordered : UserOperation::commutative);
}

std::vector<int> uneven_shares(int count, MPI_Comm comm = MPI_COMM_WORLD) {
  std::vector<int> shares(ranks(comm));
  std::iota(shares.begin(), shares.end(), count);
  if (shares.size() > 2) shares[1] = 0;
  return shares;
}

int sum_of(const std::vector<int>& shares) { return std::accumulate(shares.begin(), shares.end(), 0); }

TEST(Reduction, AllreduceSumsDoubles) {
  const auto bytes_of = [](double value) {
    Bytes bytes(sizeof value);
    std::memcpy(bytes.data(), &value, sizeof value);
    return bytes;
  };
  Buffer term(Memory::device, sizeof(double));
  const Buffer sum(Memory::device, sizeof(double));
  term.write(bytes_of(rank() + 0.5));
  MPI_Allreduce(term.data(), sum.data(), 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_TRUE(holds(sum, bytes_of(0.5 * ranks() * ranks())));
}

TEST(Reduction, Reduce) {
  expect_reduction_works([](const Reduction& r) {
    MPI_Reduce(r.input(r.count), r.output(r.count), r.count, r.type, r.op, 1, MPI_COMM_WORLD);
  });
}

TEST(Reduction, Allreduce) {
  expect_reduction_works([](const Reduction& r) {
    MPI_Allreduce(r.input(r.count), r.output(r.count), r.count, r.type, r.op, MPI_COMM_WORLD);
  });
}

TEST(Reduction, ReduceScatterBlock) {
  expect_reduce_scatter_works([](const Reduction& r) {
    MPI_Reduce_scatter_block(r.input(r.count * ranks()), r.output(r.count), r.count, r.type, r.op,
                             MPI_COMM_WORLD);
  });
}

TEST(Reduction, ReduceScatter) {
  expect_reduce_scatter_works([](const Reduction& r) {
    const std::vector<int> shares = uneven_shares(r.count);
    MPI_Reduce_scatter(r.input(sum_of(shares)), r.output(shares[rank()]), shares.data(), r.type, r.op,
                       MPI_COMM_WORLD);
  });
}

TEST(Reduction, Scan) {
  expect_reduction_works([](const Reduction& r) {
    MPI_Scan(r.input(r.count), r.output(r.count), r.count, r.type, r.op, MPI_COMM_WORLD);
  });
}

TEST(Reduction, ExscanWritesNothingOnRankZero) {
  expect_reduction_works([](const Reduction& r) {
    void* result = r.output(r.count);
    MPI_Exscan(r.input(r.count), result, r.count, r.type, r.op, MPI_COMM_WORLD);
    EXPECT_EQ(static_cast<bool>(is_untouched(r.trial.buffer_at(result))), rank() == 0);
  });
}

TEST(Reduction, MinlocOnPairsWithPadding) {
  for (MPI_Datatype pair : {MPI_DOUBLE_INT, MPI_SHORT_INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_2INT}) {
    expect_same_as_on_host([&](Trial& trial) {
      void* result = trial.output(few, pair);
      MPI_Allreduce(trial.input(few, pair), result, few, pair, MPI_MINLOC, MPI_COMM_WORLD);
      // On Intel's processors, Intel MPI also writes the padding of a host buffer.
      const int padding = static_cast<int>(extent_of(pair)) - size_of(pair);
      if (library() != Library::intel_mpi || padding == 0) return;
      const MPI_Aint offset = pair == MPI_SHORT_INT ? padding : size_of(pair);
      trial.refill(result, {few, offset, resized(contiguous(padding, MPI_BYTE), 0, extent_of(pair))});
    });
  }
}

TEST(Reduction, UserOperationOnATypeWithANegativeLowerBound) {
  SKIP_UNLESS(library() != Library::mpich_5, "MPICH 5 crashes on this with host memory");
  SKIP_UNLESS(library() != Library::intel_mpi, "Intel MPI leaves out the last element with host memory");
  const Type type = structure({{1, -24, MPI_INT}, {2, -8, MPI_INT}});
  const UserOperation operation(type, UserOperation::commutative);
  expect_same_as_on_host([&](Trial& trial) {
    MPI_Allreduce(trial.input(few, type), trial.output(few, type), few, type, operation, MPI_COMM_WORLD);
  });
}

TEST(InPlace, Reduce) {
  expect_reduction_works([](const Reduction& r) {
    const void* out = rank() == 0 ? MPI_IN_PLACE : r.input(r.count);
    MPI_Reduce(out, r.in_out(r.count), r.count, r.type, r.op, 0, MPI_COMM_WORLD);
  });
}

TEST(InPlace, Allreduce) {
  expect_reduction_works([](const Reduction& r) {
    MPI_Allreduce(MPI_IN_PLACE, r.in_out(r.count), r.count, r.type, r.op, MPI_COMM_WORLD);
  });
}

TEST(InPlace, ReduceScatterBlock) {
  expect_reduce_scatter_works([](const Reduction& r) {
    void* data = r.in_out(r.count * ranks());
    MPI_Reduce_scatter_block(MPI_IN_PLACE, data, r.count, r.type, r.op, MPI_COMM_WORLD);
    r.forget(data, r.count, r.count * ranks());
  });
}

TEST(InPlace, ReduceScatter) {
  expect_reduce_scatter_works([](const Reduction& r) {
    const std::vector<int> shares = uneven_shares(r.count);
    void* data = r.in_out(sum_of(shares));
    MPI_Reduce_scatter(MPI_IN_PLACE, data, shares.data(), r.type, r.op, MPI_COMM_WORLD);
    r.forget(data, shares[rank()], sum_of(shares));
  });
}

TEST(InPlace, Scan) {
  expect_reduction_works([](const Reduction& r) {
    MPI_Scan(MPI_IN_PLACE, r.in_out(r.count), r.count, r.type, r.op, MPI_COMM_WORLD);
  });
}

TEST(InPlace, Exscan) {
  expect_reduction_works([](const Reduction& r) {
    MPI_Exscan(MPI_IN_PLACE, r.in_out(r.count), r.count, r.type, r.op, MPI_COMM_WORLD);
  });
}

TEST(ReductionBetweenGroups, Reduce) {
  const Communicator inter = Communicator::between_first_and_rest();
  const int root = rank() == 0 ? 0 : rank() == 1 ? MPI_ROOT : MPI_PROC_NULL;
  expect_reduction_works([&](const Reduction& r) {
    MPI_Reduce(r.input(r.count), r.output(r.count), r.count, r.type, r.op, root, inter);
  });
}

TEST(ReductionBetweenGroups, Allreduce) {
  const Communicator inter = Communicator::between_first_and_rest();
  expect_reduction_works([&](const Reduction& r) {
    MPI_Allreduce(r.input(r.count), r.output(r.count), r.count, r.type, r.op, inter);
  });
}

// Both groups reduce vectors of one length, and each splits the result among its own members.
bool scatters_between_groups() { return library() != Library::intel_mpi || ranks() == 2; }

TEST(ReductionBetweenGroups, ReduceScatterBlock) {
  SKIP_UNLESS(scatters_between_groups(), "Intel MPI gives chance results with host memory");
  const Communicator inter = Communicator::between_first_and_rest();
  expect_reduce_scatter_works([&](const Reduction& r) {
    const int share = r.count * peers(inter);
    MPI_Reduce_scatter_block(r.input(share * ranks(inter)), r.output(share), share, r.type, r.op, inter);
  });
}

TEST(ReductionBetweenGroups, ReduceScatter) {
  SKIP_UNLESS(scatters_between_groups(), "Intel MPI gives chance results with host memory");
  const Communicator inter = Communicator::between_first_and_rest();
  expect_reduce_scatter_works([&](const Reduction& r) {
    std::vector<int> shares(ranks(inter), 1);
    shares.back() += r.count - ranks(inter);
    MPI_Reduce_scatter(r.input(r.count), r.output(shares[rank(inter)]), shares.data(), r.type, r.op, inter);
  });
}

}  // namespace
}  // namespace mpimedic::test
