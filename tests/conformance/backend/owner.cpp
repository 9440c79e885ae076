#include "owner.hpp"

namespace conformance {

int Owner::serve() {
  // So that a small allocation is not the first of its block.
  const Area first(Place::device, 1000);
  std::optional<Area> area;
  device::Allocation owned;
  return answer_orders<Order>([&](const Order& order) {
    if (order.what == Order::share) owned = area.emplace(Place::device, order.size).allocation();
    if (order.what == Order::spare) owned = backend().allocate_spare(order.size, first.allocation()).value();
    auto* start = reinterpret_cast<void*>(owned.begin);
    const Bytes bytes = pattern(order.filled, order.seed);
    Reply reply{};
    reply.gpu = backend().gpu_of(first.allocation());
    if (order.what == Order::sample && device::self_test_fault(first.allocation()) == nullptr)
      reply.sample = device::shared_sample(backend());
    if (order.what == Order::compare && !bytes.empty()) {
      Bytes found(bytes.size());
      driver::copy(found.data(), start, found.size(), 0);
      reply.holds = found == bytes;
    } else if (!bytes.empty()) {
      driver::copy(start, bytes.data(), bytes.size(), 0);
    }
    if (order.what <= Order::spare) reply.shared = backend().share(owned).value();
    return reply;
  });
}

}  // namespace conformance
