#include "guard/windows/window.hpp"

#include <atomic>
#include <unordered_map>
#include <utility>

#include "guard/process/immortal.hpp"
#include "guard/process/output.hpp"
#include "guard/process/settings.hpp"
#include "record/format.hpp"

namespace mpimedic::guard {

template <class Visit>
void Window::for_each_part(const Visit& visit) const {
  if (shadow_) return visit(*shadow_);
  const std::lock_guard lock(attachments_mutex_);
  for (const auto& [base, attachment] : attached_) visit(*attachment);
  for (const auto& leaving : detached_) {
    if (const std::shared_ptr<Attachment> attachment = leaving.lock()) visit(*attachment);
  }
}

std::int64_t Window::gpu_bytes() const {
  std::int64_t bytes = 0;
  for_each_part([&](const auto& part) { bytes += part.addresses().end - part.addresses().begin; });
  return bytes;
}

void Window::publish() const {
  for_each_part([](auto& part) { part.publish(part.addresses()); });
}

void Window::refresh() const {
  for_each_part([](auto& part) { part.refresh(); });
}

bool Window::attach(const std::shared_ptr<Attachment>& attachment) {
  const std::lock_guard lock(attachments_mutex_);
  return attached_.insert_or_assign(attachment->addresses().begin, attachment).second;
}

void Window::detach(std::int64_t base) {
  const std::lock_guard lock(attachments_mutex_);
  const auto found = attached_.find(base);
  if (found == attached_.end()) return;
  std::erase_if(detached_, [](const auto& leaving) { return leaving.expired(); });
  detached_.push_back(found->second);
  attached_.erase(found);
}

std::shared_ptr<Attachment> Window::attachment_from(std::int64_t address) const {
  const std::lock_guard lock(attachments_mutex_);
  const auto after = attached_.upper_bound(address);
  return after != attached_.begin() ? std::prev(after)->second : nullptr;
}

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
constinit std::atomic<int> known_count{0};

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
    visit(*window);
    const std::int64_t before =
        std::exchange(registry.bytes_compared, registry.bytes_compared + window->gpu_bytes());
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
  if (registry.windows.try_emplace(handle, window).second) ++known_count;
}

std::shared_ptr<Window> remove(Handle window) {
  if (known_count.load(std::memory_order_relaxed) == 0) return nullptr;
  Registry& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto node = registry.windows.extract(window);
  if (node.empty()) return nullptr;
  --known_count;
  return node.mapped();
}

void publish_lockable(const Window* except) {
  for_each_lockable(except, [](const Window& window) { window.publish(); });
}

void refresh_lockable(const Window* except) {
  for_each_lockable(except, [](const Window& window) { window.refresh(); });
}

}  // namespace windows
}  // namespace mpimedic::guard
