// Point-to-point messages around a ring.
#include <memory>

#include "probe/exchange.hpp"

namespace mpimedic::probe {
namespace {

struct Ring {
  Handle comm;
  int to, from;

  static Ring of(const Round& round) {
    const Group& group = round.group;
    if (round.variant > 0) return {group.comm, group.rank, group.rank};
    return {group.comm, group.next(), group.previous()};
  }

  void exchange_nonblocking(void* send, void* receive, std::size_t count, Handle type) const {
    std::array<abi::HandleSlot, 2> requests;
    mpi::Irecv(receive, count, type, from, 0, comm, requests[0].address());
    mpi::Isend(send, count, type, to, 0, comm, requests[1].address());
    for (abi::HandleSlot& request : requests) mpi::Wait(request.address(), abi::constants().status_ignore);
  }
};

// Every other pair of doubles, as in a face of a field.
Exchange strided_exchange(const Round& round, Ring ring) {
  const std::size_t length = std::min<std::size_t>(round.count, 2);
  const auto type = std::make_shared<VectorType>(round.count / length, length, 2 * length);
  Values expected = round.values_of(ring.from, 2 * round.count);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (i / length % 2 == 1) expected[i] = untouched;
  }
  return {round.values_of(round.group.rank, 2 * round.count), expected,
          [=](void* send, void* receive) { ring.exchange_nonblocking(send, receive, 1, type->get()); }};
}

}  // namespace

Exchange message_exchange(record::Operation operation, const Round& round) {
  const Ring ring = Ring::of(round);
  if (operation == record::Operation::vector) return strided_exchange(round, ring);
  const std::size_t count = round.count;
  const Handle type = abi::predefined().double_type;
  const abi::Word no_status = abi::constants().status_ignore;
  Exchange exchange{round.values_of(round.group.rank, count), round.values_of(ring.from, count), {}};
  if (operation == record::Operation::isend) {
    exchange.run = [=](void* send, void* receive) { ring.exchange_nonblocking(send, receive, count, type); };
  } else if (operation == record::Operation::sendrecv) {
    exchange.run = [=](void* send, void* receive) {
      mpi::Sendrecv(send, count, type, ring.to, 0, receive, count, type, ring.from, 0, ring.comm, no_status);
    };
  } else {
    exchange.run = [=, sends_first = round.group.rank % 2 == 0](void* send, void* receive) {
      if (sends_first) mpi::Send(send, count, type, ring.to, 0, ring.comm);
      mpi::Recv(receive, count, type, ring.from, 0, ring.comm, no_status);
      if (!sends_first) mpi::Send(send, count, type, ring.to, 0, ring.comm);
    };
  }
  return exchange;
}

}  // namespace mpimedic::probe
