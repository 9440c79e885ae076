#include "guard/requests/orphans.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "guard/process/immortal.hpp"

namespace mpimedic::guard::orphans {
namespace {

constinit std::atomic<std::size_t> pending_receives{0};

struct Orphan {
  Handle request;
  SharedOperation operation;
};

struct Orphanage {
  // Recursive, since an error handler that MPI_Testsome runs may call MPI.
  std::recursive_mutex mutex;
  std::vector<Orphan> orphans;
  std::size_t size_after_collecting = 0;
  bool collecting = false;
};

void free_request(Handle request) {
  if (request != abi::predefined().request_null) pmpi::Request_free(abi::HandleSlot(request).address());
}

void count_out(const Operation& operation) {
  if (operation.is_written()) --pending_receives;
  duties::remove_one(duties::orphans);
}

void finish_those_done(std::vector<Orphan>& orphans) {
  abi::HandleArray requests;
  for (const Orphan& orphan : orphans) requests.push_back(orphan.request);
  std::vector<int> indices(orphans.size());
  std::vector<abi::StatusSlot> statuses(orphans.size());
  int done = 0;
  const int result = pmpi::Testsome(indices.size(), requests.data(), &done, indices.data(), statuses.data());

  std::optional<Failure> first_failure;
  for (int i = 0; i < done; ++i) {
    void* status = abi::status_at(statuses.data(), i);
    const Outcome outcome{result == abi::success ? result : abi::error_field(status), status};
    const SharedOperation operation = std::exchange(orphans[indices[i]].operation, nullptr);
    free_request(requests[indices[i]]);
    const std::optional<Failure> failure = attempt([&] { operation->finish(outcome); });
    count_out(*operation);
    if (!first_failure) first_failure = failure;
  }
  if (first_failure) throw Failure(*first_failure);
}

void collect_locked(Orphanage& home) {
  if (home.collecting || home.orphans.empty()) return;
  struct Round {
    Orphanage& home;
    ~Round() {
      std::erase_if(home.orphans, [](const Orphan& orphan) { return !orphan.operation; });
      home.size_after_collecting = home.orphans.size();
      home.collecting = false;
    }
  };
  home.collecting = true;
  const Round round{home};
  finish_those_done(home.orphans);
}

}  // namespace

void adopt(Handle request, const SharedOperation& operation) {
  Orphanage& home = immortal<Orphanage>();
  const std::lock_guard lock(home.mutex);
  store_or_keep(operation, [&] { home.orphans.push_back({request, operation}); });
  duties::add_one(duties::orphans);
  if (operation->is_written()) ++pending_receives;
}

void collect() {
  if (!any()) return;
  Orphanage& home = immortal<Orphanage>();
  std::unique_lock lock(home.mutex, std::defer_lock);
  if (pending_receives.load() > 0) {
    lock.lock();
  } else if (!lock.try_lock()) {
    return;
  }
  collect_locked(home);
}

void collect_if_many() {
  Orphanage& home = immortal<Orphanage>();
  const std::lock_guard lock(home.mutex);
  if (home.orphans.size() >= 2 * home.size_after_collecting + 16) collect_locked(home);
}

void wait_for_all_on(Handle comm) {
  Orphanage& home = immortal<Orphanage>();
  const auto is_on_comm = [&](const Orphan& orphan) { return orphan.operation->belongs_to(comm); };
  while (any()) {
    const std::lock_guard lock(home.mutex);
    if (home.collecting || std::ranges::none_of(home.orphans, is_on_comm)) return;
    collect_locked(home);
  }
}

void release_all() {
  if (!any()) return;
  Orphanage& home = immortal<Orphanage>();
  const std::lock_guard lock(home.mutex);
  for (const Orphan& orphan : home.orphans) {
    orphan.operation->keep_forever();
    count_out(*orphan.operation);
    free_request(orphan.request);
  }
  home.orphans.clear();
}

}  // namespace mpimedic::guard::orphans
