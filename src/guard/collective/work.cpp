#include "guard/collective/work.hpp"

#include <algorithm>

#include "guard/process/activity.hpp"
#include "guard/staging/host_pool.hpp"

namespace mpimedic::guard::collective {
namespace {

std::vector<std::uintptr_t> values_of(const std::vector<Address>& addresses) {
  std::vector<std::uintptr_t> values(addresses.size());
  std::ranges::transform(addresses, values.begin(), &Address::value);
  return values;
}

}  // namespace

void Work::copy(Address to, Address from, std::size_t bytes) {
  boxes_.push_back({{to.value}, {from.value}, bytes});
}

void Work::reduce(const device::Reduction& reduction, std::vector<Address> to, std::vector<Address> from,
                  std::size_t bytes) {
  reductions_.push_back({reduction, std::move(to), std::move(from), bytes});
}

void Work::finish() {
  if (boxes_.empty() && reductions_.empty()) return;
  const activity::Copying copying;
  queue_ = near_.backend->queue_for(near_);
  if (!boxes_.empty()) queue_->copy_and_wait(boxes_);
  std::vector<const Reduction*> launched;
  launched.reserve(reductions_.size());
  bool is_in_place = false;
  for (const Reduction& reduction : reductions_) {
    const std::vector<std::uintptr_t> to = values_of(reduction.to);
    const std::vector<std::uintptr_t> from = values_of(reduction.from);
    if (queue_->reduce({reduction.what, to, from, reduction.bytes})) {
      launched.push_back(&reduction);
      is_in_place = is_in_place || std::ranges::find_first_of(to, from) != to.end();
    } else {
      reduce_on_cpu(reduction);
    }
  }
  try {
    queue_->wait();
  } catch (const device::Error&) {
    // Nothing tells whether the kernel has run, and a second time it would add its own result.
    if (is_in_place) throw;
    for (const Reduction* reduction : launched) reduce_on_cpu(*reduction);
  }
}

// What lies on a GPU passes through host memory, a piece at a time. A queue of its own keeps a failure here
// from losing a kernel that has been launched.
void Work::reduce_on_cpu(const Reduction& reduction) {
  constexpr std::size_t largest_piece = 1 << 20;
  const std::size_t piece = std::min(largest_piece, reduction.bytes);
  const HostBlock block = host_pool().take(piece * (reduction.from.size() + 1), near_);
  const auto result = reinterpret_cast<std::uintptr_t>(block.data());
  for (std::size_t at = 0; at < reduction.bytes; at += piece) {
    const std::size_t bytes = std::min(piece, reduction.bytes - at);
    Work fetch(near_);
    Work deliver(near_);
    std::vector<std::uintptr_t> from;
    std::vector<std::uintptr_t> to{result};
    for (const Address& source : reduction.from) {
      from.push_back(source.is_on_gpu ? result + (from.size() + 1) * piece : source.value + at);
      if (source.is_on_gpu) fetch.copy({from.back()}, {source.value + at}, bytes);
    }
    for (const Address& destination : reduction.to) {
      destination.is_on_gpu ? deliver.copy({destination.value + at}, {result}, bytes)
                            : to.push_back(destination.value + at);
    }
    fetch.finish();
    device::reduce_on_cpu({reduction.what, to, from, bytes});
    deliver.finish();
  }
}

}  // namespace mpimedic::guard::collective
