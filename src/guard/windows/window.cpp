#include "guard/windows/window.hpp"

#include <atomic>
#include <unordered_map>
#include <utility>

#include "guard/process/immortal.hpp"
#include "guard/process/output.hpp"
#include "guard/process/settings.hpp"
#include "record/format.hpp"

namespace mpimedic::guard {

void Window::Pending::drop_finished() {
  std::erase_if(operations, [](const SharedOperation& operation) { return !operation->in_flight(); });
  size_after_dropping = operations.size();
}

void Window::add(int target, const SharedOperation& operation) {
  const std::lock_guard lock(mutex_);
  store_or_keep(operation, [&] {
    Pending& list = by_target_[target];
    // Those with a request can end without any synchronisation.
    if (list.operations.size() >= 2 * list.size_after_dropping + 16) list.drop_finished();
    list.operations.push_back(operation);
  });
}

std::vector<SharedOperation> Window::pending(std::optional<int> target) const {
  const std::lock_guard lock(mutex_);
  std::vector<SharedOperation> found;
  const auto [first, last] =
      target ? by_target_.equal_range(*target) : std::pair(by_target_.begin(), by_target_.end());
  for (auto list = first; list != last; ++list) {
    found.insert(found.end(), list->second.operations.begin(), list->second.operations.end());
  }
  return found;
}

void Window::drop_finished(std::optional<int> target) {
  const std::lock_guard lock(mutex_);
  auto [list, last] =
      target ? by_target_.equal_range(*target) : std::pair(by_target_.begin(), by_target_.end());
  while (list != last) {
    list->second.drop_finished();
    list = list->second.operations.empty() ? by_target_.erase(list) : std::next(list);
  }
}

namespace windows {
namespace {

constexpr std::int64_t costly = std::int64_t{4} << 30;
constinit std::atomic<int> known_count{0}, shadow_count{0};

struct Registry {
  std::mutex mutex;
  std::unordered_map<Handle, std::shared_ptr<Window>> windows;
  std::int64_t bytes_compared = 0;
};

template <class Visit>
void for_each_lockable(const Window* except, const Visit& visit) {
  if (!any_shadow()) return;
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (const auto& [handle, window] : registry.windows) {
    if (!window->lockable() || window.get() == except) continue;
    visit(*window->shadow());
    const Interval addresses = window->shadow()->addresses();
    const std::int64_t before =
        std::exchange(registry.bytes_compared, registry.bytes_compared + addresses.end - addresses.begin);
    if (before < costly && registry.bytes_compared >= costly && !settings().quiet) {
      write_record(
          record::event::note, {},
          Line("a window on GPU memory is compared with its host copy at every MPI call, in case a peer "
               "has locked it; if none ever does, --no-window-locks is faster"));
    }
  }
}

}  // namespace

std::shared_ptr<Window> find(Handle window) {
  if (known_count.load(std::memory_order_relaxed) == 0) return nullptr;
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.windows.find(window);
  return found != registry.windows.end() ? found->second : nullptr;
}

std::shared_ptr<Window> find_or_add(Handle window) {
  if (std::shared_ptr<Window> known = find(window)) return known;
  add(window, std::make_shared<Window>());
  return find(window);
}

void add(Handle handle, const std::shared_ptr<Window>& window) {
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  if (!registry.windows.try_emplace(handle, window).second) return;
  ++known_count;
  if (window->shadow() != nullptr) ++shadow_count;
}

std::shared_ptr<Window> remove(Handle window) {
  if (known_count.load(std::memory_order_relaxed) == 0) return nullptr;
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto node = registry.windows.extract(window);
  if (node.empty()) return nullptr;
  --known_count;
  if (node.mapped()->shadow() != nullptr) --shadow_count;
  return node.mapped();
}

bool any_shadow() { return shadow_count.load(std::memory_order_relaxed) != 0; }

void publish_lockable(const Window* except) {
  for_each_lockable(except, [](Shadow& shadow) { shadow.publish(shadow.addresses()); });
}

void refresh_lockable(const Window* except) {
  for_each_lockable(except, [](Shadow& shadow) { shadow.refresh(); });
}

}  // namespace windows
}  // namespace mpimedic::guard
