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
    // Nothing tells of a cudaFree, so each call looks at one entry, and a new allocation is a reason to look
    // at all.
    if (!entries_.empty()) drop_if_freed(++looks_ % entries_.size());
    auto found = std::ranges::find(entries_, allocation, &Entry::allocation);
    if (found == entries_.end()) {
      for (std::size_t index = entries_.size(); index-- > 0;) drop_if_freed(index);
      found = add(allocation);
    }
    return found->shared ? std::optional(Export{found->serial, *found->shared}) : std::nullopt;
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

  void drop_if_freed(std::size_t index) {
    const device::Allocation& allocation = entries_[index].allocation;
    bool exists = false;
    attempt([&] { exists = device::locate(allocation.begin) == allocation; });
    if (!exists) drop(index);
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

std::optional<Export> export_of(const device::Allocation& allocation) {
  if (allocation.kind != device::MemoryKind::device) return std::nullopt;
  return immortal<Exports>().find_or_add(allocation);
}

}  // namespace mpimedic::guard::direct
