#include "guard/windows/window.hpp"

#include <algorithm>
#include <utility>

#include "guard/process/output.hpp"
#include "guard/process/settings.hpp"
#include "record/format.hpp"

namespace mpimedic::guard {

Window::Window(std::unique_ptr<Region> region, std::int64_t displacement_unit) : region_(std::move(region)) {
  slot_->base = region_->addresses().begin;
  slot_->unit = displacement_unit;
  note_gpu_memory(region_->addresses());
}

// Intel's addresses are negative as numbers, so the 0 that stands for none must stay out of the hull.
void Window::note_gpu_memory(Interval addresses) {
  if (slot_->gpu_end != 0) addresses = hull_of(addresses, {slot_->gpu_begin, slot_->gpu_end});
  slot_->gpu_begin = addresses.begin;
  slot_->gpu_end = addresses.end;
}

void Window::move_to(direct::WindowSlot& slot, std::uint64_t key) {
  using direct::WindowSlot;
  for (const auto field :
       {&WindowSlot::base, &WindowSlot::unit, &WindowSlot::gpu_begin, &WindowSlot::gpu_end})
    slot.*field = (slot_->*field).load();
  slot.origins = slot.writers = 0;
  for (direct::PassiveEpoch& epoch : slot.epochs) epoch.end();
  slot.key = key;
  slot_ = &slot;
}

void Window::set_group(int own_rank, int size) {
  targets_.add(own_rank, *slot_, nullptr);
  size_ = size;
}

template <class Visit>
void Window::for_each_part(const Visit& visit) const {
  if (region_) return visit(*region_);
  const std::lock_guard lock(attachments_mutex_);
  for (const auto& [base, attachment] : attached_) visit(*attachment);
  for (const auto& leaving : detached_) {
    if (const std::shared_ptr<Region> attachment = leaving.lock()) visit(*attachment);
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

bool Window::refresh() const {
  bool changed = false;
  for_each_part([&](auto& part) { changed = part.refresh(part.addresses()) || changed; });
  return changed;
}

void Window::merge(direct::MergeRequest::Kind kind, Interval addresses) const {
  for_each_part([&](auto& part) {
    if (part.addresses().end <= addresses.begin || part.addresses().begin >= addresses.end) return;
    kind == direct::MergeRequest::publish ? part.publish(addresses) : void(part.refresh(addresses));
  });
}

void Window::answer(const direct::MergeRequest& request) {
  if (request.kind == direct::MergeRequest::publish)
    waiting_origins_.note_access(*slot_, request.origin, request.addresses);
  merge(request.kind, request.addresses);
}

void Window::publish_for_waiting_origins(std::optional<int> target) const {
  if (target && *target != targets_.own_rank()) return;
  for (const Interval addresses : waiting_origins_.addresses(*slot_, targets_.has_own_exclusive_lock()))
    merge(direct::MergeRequest::publish, addresses);
}

bool Window::attach(const std::shared_ptr<Region>& attachment) {
  const std::lock_guard lock(attachments_mutex_);
  note_gpu_memory(attachment->addresses());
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

std::shared_ptr<Region> Window::attachment_from(std::int64_t address) const {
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

void Windows::note_cost(const Window& window) {
  constexpr std::int64_t costly = std::int64_t{4} << 30;
  const std::int64_t before = std::exchange(bytes_compared_, bytes_compared_ + window.gpu_bytes());
  if (before < costly && bytes_compared_ >= costly && !settings().quiet) {
    write_note(Line(
        "a window on GPU memory is compared with its host copy at every MPI call, which is slow, because "
        "mpimedic cannot tell when other ranks lock it; if no rank ever does, run with --no-window-locks"));
  }
}

void Windows::publish_lockable(const Window* except) {
  if (!Shadow::any()) return;
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, window] : by_handle_) {
    if (!window->lockable() || window.get() == except || window->is_merged_on_demand()) continue;
    window->publish();
    note_cost(*window);
  }
}

// A pass may deliver a flag, but have missed the data that a peer wrote just before it. The next one has that
// data. Only peers that never pause reach the bound.
void Windows::refresh_lockable(const Window* except) {
  constexpr int max_passes = 8;
  if (!Shadow::any()) return;
  const std::lock_guard lock(mutex_);
  bool changed = true;
  for (int pass = 0; pass < max_passes && std::exchange(changed, false); ++pass) {
    for (const auto& [handle, window] : by_handle_) {
      if (!window->lockable() || window.get() == except) continue;
      if (!window->is_merged_on_demand() || window->has_undelivered_writes())
        changed = window->refresh() || changed;
    }
  }
}

std::shared_ptr<Window> Windows::find(Handle window) {
  if (count_.load(std::memory_order_relaxed) == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto found = by_handle_.find(window);
  return found != by_handle_.end() ? found->second : nullptr;
}

std::shared_ptr<Window> Windows::find_or_add(Handle window) {
  if (std::shared_ptr<Window> known = find(window)) return known;
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = by_handle_.try_emplace(window, std::make_shared<Window>());
  if (is_new) ++count_;
  return entry->second;
}

void Windows::add(Handle handle, const std::shared_ptr<Window>& window) {
  const std::lock_guard lock(mutex_);
  if (by_handle_.insert_or_assign(handle, window).second) ++count_;
}

std::shared_ptr<Window> Windows::remove(Handle window) {
  if (count_.load(std::memory_order_relaxed) == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto node = by_handle_.extract(window);
  if (node.empty()) return nullptr;
  --count_;
  return node.mapped();
}

}  // namespace mpimedic::guard
