// One-sided calls to the next rank, between two fences of a window that is made for them.
#include "probe/exchange.hpp"

namespace mpimedic::probe {

Exchange one_sided_exchange(record::Operation operation, const Round& round) {
  const Group group = round.group;
  const std::size_t count = round.count;
  const bool gets = operation == record::Operation::get;
  Values expected = round.values_of(gets ? group.next() : group.previous(), count);
  if (operation == record::Operation::accumulate) {
    for (double& value : expected) value += untouched;
  }
  const auto run = [=](void* send, void* receive) {
    const abi::Predefined<Handle>& named = abi::predefined();
    const Handle type = named.double_type;
    abi::HandleSlot slot;
    mpi::Win_create(gets ? send : receive, count * sizeof(double), sizeof(double), named.info_null,
                    group.comm, slot.address());
    const Handle window = slot.get();
    mpi::Win_set_errhandler(window, named.errors_return);
    mpi::Win_fence(0, window);
    if (operation == record::Operation::accumulate) {
      mpi::Accumulate(send, count, type, group.next(), 0, count, type, named.sum, window);
    } else {
      (gets ? mpi::Get : mpi::Put)(gets ? receive : send, count, type, group.next(), 0, count, type, window);
    }
    mpi::Win_fence(0, window);
    mpi::Win_free(slot.address());
  };
  return {round.values_of(group.rank, count), expected, run};
}

}  // namespace mpimedic::probe
