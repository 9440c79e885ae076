// Collectives and reductions.
#include <algorithm>
#include <cstring>

#include "probe/exchange.hpp"

namespace mpimedic::probe {
namespace {

using record::Operation;

// Calls the blocking form, or the nonblocking one and MPI_Wait.
template <class... Arguments>
void complete(bool nonblocking, const mpi::Call& call, const mpi::Call& start, Arguments... arguments) {
  if (!nonblocking) return call(arguments...);
  abi::HandleSlot request;
  start(arguments..., request.address());
  mpi::Wait(request.address(), abi::constants().status_ignore);
}

Exchange broadcast(const Round& round, bool nonblocking) {
  const bool is_root = round.group.rank == 0;
  const Values values = round.values_of(0, round.count);
  return {values, is_root ? Values(round.count, untouched) : values,
          [=, count = round.count, comm = round.group.comm](void* send, void* receive) {
            complete(nonblocking, mpi::Bcast, mpi::Ibcast, is_root ? send : receive, count,
                     abi::predefined().double_type, 0, comm);
          }};
}

Exchange all_to_all(const Round& round, bool same_block_for_all) {
  const Group& group = round.group;
  const std::size_t share = std::max<std::size_t>(round.count / group.size, 1);
  Values expected;
  for (int peer = 0; peer < group.size; ++peer) {
    const Values block = round.values_of(peer, same_block_for_all ? 0 : group.rank * share, share);
    expected.insert(expected.end(), block.begin(), block.end());
  }
  return {round.values_of(group.rank, same_block_for_all ? share : share * group.size), expected,
          [=, comm = group.comm](void* send, void* receive) {
            const Handle type = abi::predefined().double_type;
            (same_block_for_all ? mpi::Allgather : mpi::Alltoall)(send, share, type, receive, share, type,
                                                                  comm);
          }};
}

// The elements of any type lie in the bytes of doubles.
template <class Number, class Combine>
Exchange reduction(const Round& round, bool nonblocking, Handle type, Handle operation, Combine combine) {
  const std::size_t count = round.count * sizeof(double) / sizeof(Number);
  const auto numbers_of = [&](int rank) {
    const Values values = round.values_of(rank, count);
    return std::vector<Number>(values.begin(), values.end());
  };
  const auto packed = [&](const std::vector<Number>& numbers) {
    Values values(round.count);
    std::memcpy(values.data(), numbers.data(), count * sizeof(Number));
    return values;
  };
  std::vector<Number> total = numbers_of(0);
  for (int rank = 1; rank < round.group.size; ++rank)
    std::ranges::transform(total, numbers_of(rank), total.begin(), combine);
  return {packed(numbers_of(round.group.rank)), packed(total),
          [=, comm = round.group.comm](void* send, void* receive) {
            complete(nonblocking, mpi::Allreduce, mpi::Iallreduce, send, receive, count, type, operation,
                     comm);
          }};
}

Exchange reduction_variant(const Round& round, bool nonblocking) {
  const abi::Predefined<Handle>& named = abi::predefined();
  const auto larger = [](float one, float other) { return std::max(one, other); };
  const auto smaller = [](int one, int other) { return std::min(one, other); };
  if (round.variant == 1) return reduction<float>(round, nonblocking, named.float_type, named.max, larger);
  if (round.variant == 2) return reduction<int>(round, nonblocking, named.int_type, named.min, smaller);
  Exchange sum = reduction<double>(round, nonblocking, named.double_type, named.sum, std::plus());
  if (round.variant == 3) {
    sum.initial = sum.sent;
    sum.run = [run = sum.run](void* /*send*/, void* receive) {
      run(reinterpret_cast<void*>(abi::constants().in_place), receive);
    };
  }
  return sum;
}

}  // namespace

Exchange collective_exchange(Operation operation, const Round& round) {
  switch (operation) {
    case Operation::bcast:
    case Operation::ibcast: return broadcast(round, operation == Operation::ibcast);
    case Operation::allgather:
    case Operation::alltoall: return all_to_all(round, operation == Operation::allgather);
    default: return reduction_variant(round, operation == Operation::iallreduce);
  }
}

}  // namespace mpimedic::probe
