#include "guard/requests/freed_requests.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "guard/process/outstanding.hpp"

namespace mpimedic::guard {
namespace {

void free_request(Handle request) {
  if (request != abi::predefined().request_null) pmpi::Request_free(abi::HandleSlot(request).address());
}

// A program that expects no message any more may have freed the buffer, or shut down the driver.
bool can_deliver(const Operation& operation) {
  bool has_memory = false;
  attempt([&] {
    has_memory = operation.is_written() && operation.can_share_delivery() && operation.route()->has_memory();
  });
  return has_memory;
}

}  // namespace

void FreedRequests::adopt(Handle request, const SharedOperation& operation) {
  Freed freed{request, operation};
  const ledger::Request* entry = ledger::find_request(request);
  const Call& call = operation->call();
  if (entry != nullptr && call.kind == Kind::nonblocking && call.at.source != none && call.at.dest == none &&
      operation->route() != nullptr) {
    freed.channel = {operation->comm(), entry->peer.get(), entry->tag.get()};
    freed.number = entry->linked_at;
  }
  const std::lock_guard lock(mutex_);
  store_or_keep(operation, [&] {
    const auto queue = queues_.find(freed.channel);
    if (queue == queues_.end() || freed.number < queue->second.first) return poll_from_now(std::move(freed));
    queue->second.behind.emplace(freed.number, std::move(freed));
  });
  ++outstanding.freed_requests;
  if (operation->is_written()) ++receives_;
  if (static_cast<std::size_t>(outstanding.freed_requests) >= 2 * size_after_progress_ + 16) progress(false);
}

void FreedRequests::poll_from_now(Freed freed) {
  // Below any MPI's limit for a message in one piece.
  constexpr std::int64_t small = 1 << 10;
  polled_.push_back(std::move(freed));
  Freed& added = polled_.back();
  if (added.number != 0 && added.operation->route()->last_buffer().size() <= small)
    added.is_first = queues_.try_emplace(added.channel, Queue{added.number}).second;
}

// The queue's first has ended.
void FreedRequests::advance(const Channel& channel, Batch& batch) {
  std::multimap<std::uint64_t, Freed> behind = std::move(queues_.extract(channel).mapped().behind);
  while (!behind.empty() && !queues_.contains(channel)) {
    Freed next = std::move(behind.extract(behind.begin()).mapped());
    abi::HandleSlot request(next.request);
    abi::StatusSlot status;
    int done = 0;
    const int error = pmpi::Test(request.address(), &done, &status);
    if (done == 0) {
      poll_from_now(std::move(next));
      continue;
    }
    batch.delivery.add(next.operation, {error, &batch.statuses.emplace_back(status)});
    free_request(request.get());
  }
  if (behind.empty()) return;
  // An error handler may have freed more meanwhile.
  Queue& queue = queues_.at(channel);
  queue.behind.swap(behind);
  queue.behind.merge(behind);
}

// One counts until its delivery has ended, so that no other thread returns to the program before it.
void FreedRequests::count_out(const Operation& operation) {
  if (operation.is_written()) --receives_;
  --outstanding.freed_requests;
}

void FreedRequests::start_delivering() {
  abi::HandleArray requests;
  requests.resize(polled_.size());
  for (std::size_t i = 0; i < polled_.size(); ++i) requests.set(i, polled_[i].request);
  std::vector<int> indices(polled_.size());
  std::vector<abi::StatusSlot> statuses(polled_.size());
  int done = 0;
  const int result = pmpi::Testsome(indices.size(), requests.data(), &done, indices.data(), statuses.data());
  if (done <= 0) return;

  Batch& batch = being_delivered_.emplace_back();
  std::vector<Channel> advanced;
  for (int i = 0; i < done; ++i) {
    Freed& freed = polled_[indices[i]];
    abi::StatusSlot* status = &batch.statuses.emplace_back();
    std::memcpy(status, abi::status_at(statuses.data(), i), abi::constants().status_size);
    batch.delivery.add(std::exchange(freed.operation, nullptr),
                       {result == abi::success ? result : abi::error_field(status), status});
    if (freed.is_first) advanced.push_back(freed.channel);
    free_request(requests[indices[i]]);
  }
  std::erase_if(polled_, [](const Freed& freed) { return !freed.operation; });
  for (const Channel& channel : advanced) advance(channel, batch);
  batch.delivery.start();
}

void FreedRequests::progress(bool wait_for_copies) {
  if (std::exchange(is_in_progress_, true)) return;
  struct Scope {
    bool& flag;
    ~Scope() { flag = false; }
  };
  const Scope scope{is_in_progress_};
  if (!polled_.empty()) start_delivering();
  // Each batch holds a queue of the GPU's.
  constexpr std::size_t max_batches = 16;
  const bool waits = wait_for_copies || being_delivered_.size() > max_batches;
  FirstFailure first_failure;
  being_delivered_.remove_if([&](Batch& batch) {
    if (!waits && !batch.delivery.poll()) return false;
    first_failure.attempt([&] { batch.delivery.finish(); });
    for (const Delivery::Item& item : batch.delivery.items()) count_out(*item.operation);
    return true;
  });
  size_after_progress_ = outstanding.freed_requests;
  first_failure.throw_if_any();
}

void FreedRequests::deliver() {
  if (outstanding.freed_requests == 0) return;
  std::unique_lock lock(mutex_, std::defer_lock);
  if (receives_ > 0) {
    lock.lock();
  } else if (!lock.try_lock()) {
    return;
  }
  progress(true);
}

void FreedRequests::wait_for_all_on(Handle comm) {
  const auto is_on_comm = [&](const Freed& freed) { return freed.operation->belongs_to(comm); };
  while (outstanding.freed_requests != 0) {
    const std::lock_guard lock(mutex_);
    if (is_in_progress_ || std::ranges::none_of(polled_, is_on_comm)) return;
    progress(true);
  }
}

void FreedRequests::release_all() {
  const std::lock_guard lock(mutex_);
  std::vector<Freed> left = std::exchange(polled_, {});
  for (auto& [channel, queue] : std::exchange(queues_, {})) {
    for (auto& [number, freed] : queue.behind) left.push_back(std::move(freed));
  }
  FirstFailure first_failure;
  for (const Freed& freed : left) {
    freed.operation->keep_forever();
    count_out(*freed.operation);
    abi::HandleSlot request(freed.request);
    first_failure.attempt([&] {
      if (!can_deliver(*freed.operation)) return;
      if (freed.operation->route()->do_without_status()) return released_.push_back(freed.operation);
      abi::StatusSlot status;
      const int error = pmpi::Wait(request.address(), &status);
      freed.operation->finish({error, &status});
    });
    free_request(request.get());
  }
  first_failure.throw_if_any();
}

void FreedRequests::deliver_released() {
  FirstFailure first_failure;
  for (const SharedOperation& operation : std::exchange(released_, {})) {
    if (can_deliver(*operation)) first_failure.attempt([&] { operation->route()->finish_alone({}); });
  }
  first_failure.throw_if_any();
}

}  // namespace mpimedic::guard
