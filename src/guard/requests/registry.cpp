#include "guard/requests/registry.hpp"

#include <algorithm>
#include <mutex>

#include "guard/process/immortal.hpp"
#include "guard/process/recycler.hpp"

namespace mpimedic::guard::requests {
namespace {

// No MPI call is made under the lock, so no operation may be destroyed there.
struct Registry {
  struct Record {
    SharedOperation operation;
    bool claimed = false;
  };

  std::mutex mutex;
  RecyclingMap<Handle, Record> records;

  void publish() const { duties::set(duties::tracked_requests, !records.empty()); }
};

}  // namespace

void track(Handle request, const SharedOperation& operation) {
  Registry& registry = immortal<Registry>();
  Registry::Record record{operation};
  const std::lock_guard lock(registry.mutex);
  store_or_keep(operation, [&] { std::swap(registry.records[request], record); });
  registry.publish();
}

SharedOperation find(Handle request) {
  if (!any()) return nullptr;
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.records.find(request);
  return found != registry.records.end() ? found->second.operation : nullptr;
}

std::vector<SharedOperation> of_communicator(Handle comm) {
  std::vector<SharedOperation> found;
  if (!any()) return found;
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (const auto& [request, record] : registry.records) {
    if (record.operation->belongs_to(comm)) found.push_back(record.operation);
  }
  return found;
}

Claim::Claim(const void* handles, std::size_t count) : handles_(handles) {
  if (!any()) return;
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (std::size_t position = 0; position < count; ++position) {
    const auto found = registry.records.find(abi::load_handle(handles, position));
    if (found == registry.records.end() || found->second.claimed) continue;
    // All room at once, so that running out of memory leaves nothing claimed.
    if (items_.empty()) items_.reserve(std::min(count - position, registry.records.size()));
    items_.push_back({position, found->first, found->second.operation});
    found->second.claimed = true;
  }
}

Claim::~Claim() {
  if (items_.empty()) return;
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (const Item& item : items_) {
    const auto found = registry.records.find(item.request);
    if (found == registry.records.end() || found->second.operation != item.operation) continue;
    found->second.claimed = false;
    const Handle now = abi::load_handle(handles_, item.position);
    if (now == item.request) continue;
    auto node = registry.records.extract(found);
    if (was_freed(item)) continue;
    node.key() = now;
    registry.records.erase(now);
    registry.records.insert(std::move(node));
  }
  registry.publish();
}

const Claim::Item* Claim::at(std::size_t position) const {
  const Item* found = std::ranges::lower_bound(items_, position, {}, &Item::position);
  return found != items_.end() && found->position == position ? found : nullptr;
}

bool Claim::was_freed(const Item& item) const {
  return abi::load_handle(handles_, item.position) == abi::predefined().request_null;
}

}  // namespace mpimedic::guard::requests
