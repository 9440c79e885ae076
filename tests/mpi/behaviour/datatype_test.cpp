// Every way to make a datatype.
#include <array>
#include <set>

#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

// Each side meets plain bytes, so that a wrong order of blocks cannot cancel out. MPI does not check that
// type signatures match, which also lets the short message end anywhere.
void expect_layout_kept(MPI_Datatype type, int count = 3) {
  const int bytes = count * size_of(type);
  expect_same_as_on_host([&](Trial& trial) {
    pass_on(trial, count, type, bytes, MPI_BYTE);
    pass_on(trial, bytes, MPI_BYTE, count, type);
    pass_on(trial, count - 1, type, count, type);
  });
}

constexpr std::array block_lengths{2, 0, 1, 3};
constexpr std::array block_starts{9, 1, 5, 13};
constexpr std::array<MPI_Aint, 4> block_offsets{72, 0, 20, 100};

Type subarray(int order) {
  constexpr std::array sizes{7, 6, 9};
  constexpr std::array parts{3, 4, 2};
  constexpr std::array starts{2, 1, 5};
  return Type::make(MPI_Type_create_subarray, 3, sizes.data(), parts.data(), starts.data(), order, MPI_FLOAT);
}

// The shares of all six processes of a 2 x 1 x 3 grid.
void expect_darray_works(int order, std::array<int, 3> distributions, std::array<int, 3> arguments) {
  constexpr std::array sizes{9, 3, 11};
  constexpr std::array grid{2, 1, 3};
  for (int process = 0; process < 6; ++process) {
    SCOPED_TRACE(process);
    expect_layout_kept(Type::make(MPI_Type_create_darray, 6, process, 3, sizes.data(), distributions.data(),
                                  arguments.data(), grid.data(), order, MPI_INT),
                       2);
  }
}

TEST(Datatype, Predefined) {
  for (MPI_Datatype type : {MPI_CHAR, MPI_SHORT, MPI_DOUBLE, MPI_C_DOUBLE_COMPLEX, MPI_AINT, MPI_INTEGER}) {
    expect_layout_kept(type);
  }
}

TEST(Datatype, Pairs) {
  for (MPI_Datatype type : {MPI_DOUBLE_INT, MPI_SHORT_INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_2INT}) {
    expect_layout_kept(type);
  }
}

TEST(Datatype, PairsInsideOtherTypes) {
  expect_layout_kept(strided(3, 2, 4, MPI_SHORT_INT));
  expect_layout_kept(contiguous(3, MPI_DOUBLE_INT));
}

TEST(Datatype, Contiguous) { expect_layout_kept(contiguous(5, ints_with_holes())); }
TEST(Datatype, Vector) { expect_layout_kept(strided(5, 2, 7, MPI_DOUBLE)); }
TEST(Datatype, VectorWithoutGaps) { expect_layout_kept(strided(5, 3, 3, MPI_SHORT)); }
TEST(Datatype, LargeVector) { expect_layout_kept(strided(many / 2, 1, 2, MPI_INT), 2); }
TEST(Datatype, VectorWithNegativeStride) { expect_layout_kept(strided(5, 2, -3, MPI_INT)); }
TEST(Datatype, VectorThatReverses) { expect_layout_kept(strided(6, 1, -1, MPI_INT)); }
TEST(Datatype, Hvector) { expect_layout_kept(Type::make(MPI_Type_create_hvector, 4, 3, 7, MPI_CHAR)); }

TEST(Datatype, Indexed) {
  expect_layout_kept(Type::make(MPI_Type_indexed, 4, block_lengths.data(), block_starts.data(), MPI_INT));
}

TEST(Datatype, Hindexed) {
  expect_layout_kept(
      Type::make(MPI_Type_create_hindexed, 4, block_lengths.data(), block_offsets.data(), MPI_INT));
}

TEST(Datatype, IndexedBlock) {
  expect_layout_kept(Type::make(MPI_Type_create_indexed_block, 4, 3, block_starts.data(), MPI_SHORT));
}

TEST(Datatype, HindexedBlock) {
  expect_layout_kept(Type::make(MPI_Type_create_hindexed_block, 4, 2, block_offsets.data(), MPI_INT));
}

TEST(Datatype, StructWithPadding) {
  expect_layout_kept(structure({{3, 0, MPI_CHAR}, {2, 8, MPI_DOUBLE}, {1, 26, MPI_SHORT}}));
}

// Its size equals its extent, and yet it is not contiguous.
TEST(Datatype, StructThatPermutes) { expect_layout_kept(structure({{1, 8, MPI_INT}, {2, 0, MPI_INT}})); }

TEST(Datatype, StructWithAnEmptyMember) {
  expect_layout_kept(
      structure({{1, 0, MPI_INT}, {0, 8, MPI_DOUBLE}, {2, 8, contiguous(0, MPI_INT)}, {1, 16, MPI_INT}}));
}

TEST(Datatype, SubarrayInCOrder) { expect_layout_kept(subarray(MPI_ORDER_C)); }
TEST(Datatype, SubarrayInFortranOrder) { expect_layout_kept(subarray(MPI_ORDER_FORTRAN)); }

TEST(Datatype, DarrayInBlocks) {
  expect_darray_works(MPI_ORDER_C, {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK},
                      {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG, 5});
}

TEST(Datatype, DarrayCyclicInFortranOrder) {
  expect_darray_works(MPI_ORDER_FORTRAN, {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC},
                      {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG, 2});
}

TEST(Datatype, ResizedWider) { expect_layout_kept(resized(MPI_INT, -8, 20)); }
TEST(Datatype, ResizedToInterleave) {
  expect_layout_kept(resized(strided(4, 1, 5, MPI_INT), 0, sizeof(int)));
}
TEST(Datatype, ResizedToANegativeExtent) { expect_layout_kept(resized(contiguous(2, MPI_INT), 0, -12)); }
TEST(Datatype, NegativeLowerBound) {
  expect_layout_kept(structure({{2, -400, MPI_INT}, {1, -16, MPI_DOUBLE}}));
}
TEST(Datatype, DataFarFromTheAddress) { expect_layout_kept(structure({{5, 1000, MPI_INT}})); }
TEST(Datatype, Duplicate) { expect_layout_kept(Type::make(MPI_Type_dup, ints_with_holes())); }
TEST(Datatype, DuplicateOfAPredefinedOne) { expect_layout_kept(Type::make(MPI_Type_dup, MPI_DOUBLE_INT)); }
TEST(Datatype, Empty) { expect_layout_kept(contiguous(0, MPI_INT)); }

TEST(Datatype, Nested) {
  const Type record = structure({{1, 0, subarray(MPI_ORDER_C)}, {2, -200, strided(3, 1, -2, MPI_SHORT)}});
  expect_layout_kept(
      Type::make(MPI_Type_indexed, 4, block_lengths.data(), block_starts.data(), strided(2, 1, 2, record)));
}

// Intel MPI corrupts its heap at a depth of 30.
TEST(Datatype, NestedTwelveDeep) {
  Type type = strided(2, 1, 3, MPI_INT);
  for (int depth = 0; depth < 12; ++depth) type = structure({{1, 4, type}});
  expect_layout_kept(type);
}

// These count as predefined: they must not be freed.
TEST(Datatype, Fortran90) {
  std::array<MPI_Datatype, 3> types{};
  MPI_Type_create_f90_integer(9, &types[0]);
  MPI_Type_create_f90_real(15, MPI_UNDEFINED, &types[1]);
  MPI_Type_create_f90_complex(6, MPI_UNDEFINED, &types[2]);
  for (MPI_Datatype type : types) {
    expect_layout_kept(type);
    expect_layout_kept(strided(3, 1, 2, type));
  }
}

#if HAVE_LARGE_COUNTS
// MPI refuses to decode these with the calls of MPI 3.
TEST(Datatype, MadeWithLargeCounts) {
  constexpr std::array<MPI_Count, 2> lengths{2, 1};
  constexpr std::array<MPI_Count, 2> starts{3, 1};
  constexpr std::array<MPI_Count, 2> sizes{6, 4};
  const Type inner = Type::make(MPI_Type_vector_c, 3, 2, 5, MPI_INT);
  expect_layout_kept(contiguous(2, inner));
  expect_layout_kept(Type::make(MPI_Type_indexed_c, 2, lengths.data(), starts.data(), inner));
  expect_layout_kept(Type::make(MPI_Type_create_resized_c, inner, -4, 100));
  expect_layout_kept(Type::make(MPI_Type_create_subarray_c, 2, sizes.data(), lengths.data(), starts.data(),
                                MPI_ORDER_C, MPI_INT));
}
#endif

TEST(Datatype, ASendMayReadBytesTwice) {
  const Type repeated = strided(4, 3, 0, MPI_INT);
  const Type overlapping = strided(4, 3, 1, MPI_INT);
  expect_same_as_on_host([&](Trial& trial) {
    pass_on(trial, 2, repeated, 24, MPI_INT);
    pass_on(trial, 2, overlapping, 24, MPI_INT);
  });
}

TEST(Datatype, AShortMessageMayEndInsideAStruct) {
  const Type whole = structure({{1, 16, MPI_INT}, {2, 0, MPI_SHORT}, {1, 24, MPI_DOUBLE}});
  const Type one_and_a_bit = structure({{1, 0, whole}, {1, 64, MPI_INT}, {1, 72, MPI_SHORT}});
  expect_same_as_on_host([&](Trial& trial) { pass_on(trial, 1, one_and_a_bit, 3, whole); });
}

// The mixes of memory put its parts on the host and on the GPU at once.
TEST(Datatype, AbsoluteAddressesInSeveralAllocations) {
  const Type holes = ints_with_holes();
  expect_same_as_on_host([&](Trial& trial, int count) {
    const auto spread = [&](void* (Trial::*make)(int, MPI_Datatype)) {
      return structure({{count, address_of((trial.*make)(count, MPI_INT)), MPI_INT},
                        {4, address_of((trial.*make)(4, holes)), holes},
                        {3, address_of((trial.*make)(3, MPI_DOUBLE)), MPI_DOUBLE}});
    };
    const Type out = spread(&Trial::input);
    const Type in = spread(&Trial::output);
    MPI_Sendrecv(MPI_BOTTOM, 1, out, next_rank(), 0, MPI_BOTTOM, 1, in, previous_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Bcast(MPI_BOTTOM, 1, rank() == 0 ? out : spread(&Trial::output), 0, MPI_COMM_WORLD);
  });
}

TEST(Datatype, DisplacementsLeadFromOneAllocationIntoAnother) {
  expect_same_as_on_host([](Trial& trial) {
    void* header = trial.output(2, MPI_INT);
    const MPI_Aint distance = address_of(trial.output(few, MPI_INT)) - address_of(header);
    const Type both = structure({{2, 0, MPI_INT}, {few, distance, MPI_INT}});
    MPI_Request receive = start_receive(header, 1, both);
    wait_for(start_send(trial.input(few + 2, MPI_INT), few + 2, MPI_INT));
    wait_for(receive);
  });
}

TEST(Datatype, AFreedHandleIsReusedForAnotherLayout) {
  expect_same_as_on_host([](Trial& trial) {
    for (int stride = 2; stride < 8; ++stride) {
      const Type type = strided(5, 1, stride, MPI_INT);
      pass_on(trial, 2, type, 2, type);
    }
  });
}

// Open MPI then frees the type without calling the other attributes' callbacks.
TEST(Datatype, AHandleIsReusedAfterItsDeleteCallbackFailed) {
  SKIP_UNLESS(is_open_mpi(), "other MPIs make that an error");
  constexpr auto fail = +[](MPI_Datatype, int, void*, void*) { return int{MPI_ERR_OTHER}; };
  int key = MPI_KEYVAL_INVALID;
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, fail, &key, nullptr);
  expect_same_as_on_host([&](Trial& trial) {
    for (int stride = 2; stride < 8; ++stride) {
      const Type type = strided(5, 1, stride, MPI_INT);
      pass_on(trial, 2, type, 2, type);
      MPI_Type_set_attr(type, key, nullptr);
    }
  });
  constexpr int rounds = 300;
  std::set<MPI_Datatype> handles;
  for (int round = 0; round < rounds; ++round) {
    const Exchange exchange(few, round, round % 3 == 0 ? Memory::host : Memory::device);
    const Type sent = structure({{few, address_of(exchange.out.data()), MPI_BYTE}});
    const Type received = structure({{few, address_of(exchange.in.data()), MPI_BYTE}});
    MPI_Sendrecv(MPI_BOTTOM, 1, sent, next_rank(), 0, MPI_BOTTOM, 1, received, previous_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT_TRUE(exchange.arrived());
    for (const Type& type : {sent, received}) {
      MPI_Type_set_attr(type, key, nullptr);
      handles.insert(type);
    }
  }
  EXPECT_LT(handles.size(), 2 * rounds) << "no handle was reused";
  MPI_Type_free_keyval(&key);
}

// The guard passes a type that it knows straight to MPI, where that lies on the host.
TEST(Datatype, OneThatLayOnTheHostSpeaksNeitherForOtherMemoryNorForItsSuccessor) {
  const Exchange on_host(few, 0, Memory::host);
  for (int round = 0; round < 3; ++round) {
    const Exchange on_gpu(few, round);
    const auto pass = [](const void* out, const Type& sent, void* in, const Type& received) {
      MPI_Sendrecv(out, 1, sent, next_rank(), 0, in, 1, received, previous_rank(), 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    };
    for (const Exchange* exchange : {&on_host, &on_host, &on_gpu}) {
      const Type sent = structure({{few, address_of(exchange->out.data()), MPI_BYTE}});
      const Type received = structure({{few, address_of(exchange->in.data()), MPI_BYTE}});
      for (int use = 0; use < 2; ++use) pass(MPI_BOTTOM, sent, MPI_BOTTOM, received);
      EXPECT_TRUE(exchange->arrived());
    }
    const Exchange another(few, round + 3);
    const Type type = contiguous(few, MPI_BYTE);
    for (const Exchange* exchange : {&on_host, &on_host, &another})
      pass(exchange->out.data(), type, exchange->in.data(), type);
    EXPECT_TRUE(another.arrived());
  }
}

TEST(Datatype, FreedWhileItsRequestsAreLive) {
  expect_same_as_on_host([](Trial& trial, int count) {
    const void* out = trial.input(count, ints_with_holes());
    MPI_Request receive =
        start_receive(trial.output(count + 1, ints_with_holes()), count + 1, ints_with_holes());
    const Type successor = strided(3, 1, 9, MPI_INT);
    wait_for(start_send(out, count, ints_with_holes()));
    trial.note(wait_for(receive), MPI_INT);
  });
}

TEST(Datatype, FreedBeforeAPersistentRequestStarts) {
  expect_same_as_on_host([](Trial& trial) {
    std::array<MPI_Request, 2> requests{};
    MPI_Send_init(trial.input(few, ints_with_holes()), few, ints_with_holes(), next_rank(), 0, MPI_COMM_WORLD,
                  &requests[0]);
    MPI_Recv_init(trial.output(few, ints_with_holes()), few, ints_with_holes(), previous_rank(), 0,
                  MPI_COMM_WORLD, &requests[1]);
    const Type successor = strided(3, 1, 9, MPI_INT);
    MPI_Startall(2, requests.data());
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    for (MPI_Request& request : requests) MPI_Request_free(&request);
  });
}

// MPICH would cut the pairs of a contiguous message in two, which a host receiver cannot take.
TEST(Datatype, ALongMessageOfPairsWithHoles) {
  const Type pairs = strided(3, 1, 2, MPI_SHORT_INT);
  expect_same_as_on_host([&](Trial& trial) { pass_on(trial, many, pairs, many, pairs); });
}

}  // namespace
}  // namespace mpimedic::test
