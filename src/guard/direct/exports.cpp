#include "guard/direct/exports.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "guard/direct/node.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/immortal.hpp"

namespace mpimedic::guard::direct {
namespace {

class Exports {
 public:
  std::optional<Export> find_or_add(const device::Allocation& allocation) {
    const std::lock_guard lock(mutex_);
    auto found = std::ranges::find(entries_, allocation, &Entry::allocation);
    if (found == entries_.end()) {
      drop_all_freed();
      found = add(allocation);
    }
    return found->shared ? std::optional(Export{found->serial, *found->shared}) : std::nullopt;
  }

  void look_at_next() {
    const std::lock_guard lock(mutex_);
    if (!entries_.empty() && is_freed(entries_[++looks_ % entries_.size()].allocation)) drop_all_freed();
  }

 private:
  struct Entry {
    device::Allocation allocation;
    std::uint64_t serial;
    std::optional<device::SharedAllocation> shared;  // a refusal is remembered too
  };

  void drop(std::size_t index) {
    own_board().set_exported(entries_[index].serial, false);
    entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  static bool is_freed(const device::Allocation& allocation) {
    bool exists = false;
    attempt([&] { exists = device::locate(allocation.begin) == allocation; });
    return !exists;
  }

  void drop_all_freed() {
    for (std::size_t index = entries_.size(); index-- > 0;) {
      if (is_freed(entries_[index].allocation)) drop(index);
    }
  }

  std::vector<Entry>::iterator add(const device::Allocation& allocation) {
    if (entries_.size() == Board::max_exports) drop(0);
    const auto has_its_place = [&](const Entry& entry) {
      return (last_serial_ - entry.serial) % Board::max_exports == 0;
    };
    do {
      ++last_serial_;
    } while (std::ranges::any_of(entries_, has_its_place));
    entries_.push_back({allocation, last_serial_, device::share(allocation)});
    own_board().set_exported(last_serial_, true);
    return entries_.end() - 1;
  }

  std::mutex mutex_;
  std::vector<Entry> entries_;  // oldest first
  std::uint64_t last_serial_ = 0;
  std::size_t looks_ = 0;
};

}  // namespace

void drop_freed_exports() { immortal<Exports>().look_at_next(); }

std::optional<Export> export_of(const device::Allocation& allocation) {
  if (allocation.kind != device::MemoryKind::device) return std::nullopt;
  return immortal<Exports>().find_or_add(allocation);
}

}  // namespace mpimedic::guard::direct
