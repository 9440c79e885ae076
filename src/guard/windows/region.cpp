#include "guard/windows/region.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "device/host_memory.hpp"
#include "device/host_overlay.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/lifetime.hpp"

namespace mpimedic::guard {
namespace {

constexpr std::int64_t sample_size = 256;

// The pages that hold these addresses once they are shifted.
Interval whole_pages(Interval addresses, std::int64_t shift = 0) {
  const std::int64_t page = getpagesize();
  // Intel's addresses are negative as numbers.
  return {(addresses.begin + shift) & -page, (addresses.end + shift + page - 1) & -page};
}

std::vector<std::byte> read_gpu(std::uintptr_t address, std::int64_t size) {
  std::vector<std::byte> bytes(size);
  Transfer transfer(Direction::to_staging);
  transfer.add(address, bytes.data(), {0, 0, size});
  transfer.finish();
  return bytes;
}

// The shadows of all regions with one shift, and their pages. No shadow overlaps another, but two may share a
// page. Only regions own shadows, only shadows own pages, and both come and go only under this mutex.
class AllShadows {
 public:
  std::mutex mutex;

  // The shadow that holds the first of these addresses.
  std::shared_ptr<Shadow> find_or_make(Interval addresses, std::int64_t shift, Region::Place place) {
    const device::Allocation gpu = device::locate(addresses.begin);
    if (!gpu.on_gpu()) throw Failure(Reason::bad_buffer, "the window runs past its allocation of GPU memory");
    if (!gpu.holds(addresses.end)) addresses.end = static_cast<std::int64_t>(gpu.end);
    for (auto next = by_end_.upper_bound(addresses.begin); next != by_end_.end();
         next = by_end_.erase(next)) {
      std::shared_ptr<Shadow> shadow = next->second.lock();
      if (shadow->addresses().begin >= addresses.end) break;
      // Its memory was freed while exposed, and these addresses are a new allocation's.
      if (!shadow->window_exists()) continue;
      if (shadow->addresses().begin <= addresses.begin) return shadow;
      addresses.end = shadow->addresses().begin;
      break;
    }
    const std::shared_ptr<device::HostPages> pages = find_or_make_pages(whole_pages(addresses, shift), place);
    addresses.end = std::min(addresses.end, static_cast<std::int64_t>(pages->end()) - shift);
    auto made = std::make_shared<Shadow>(
        addresses, gpu, std::shared_ptr<std::byte>(pages, pages->at(addresses.begin + shift)));
    by_end_.emplace(addresses.end, made);
    return made;
  }

  void drop(std::shared_ptr<Shadow>& shadow, std::int64_t shift) {
    const Interval addresses = shadow->addresses();
    shadow.reset();
    const auto listed = by_end_.find(addresses.end);
    const bool has_gone = listed != by_end_.end() && listed->second.expired();
    if (has_gone) by_end_.erase(listed);
    const Interval used = whole_pages(addresses, shift);
    const auto found = pages_by_end_.upper_bound(used.begin);
    const std::shared_ptr<device::HostPages> pages = found->second.lock();
    if (!pages) return void(pages_by_end_.erase(found));
    // A neighbour on the first or the last page would keep them all.
    if (has_gone) pages->discard(used.begin + getpagesize(), used.end - getpagesize());
  }

  // Visits the host pages of a region's whole pages, each with its part of those.
  template <class Visit>
  void for_each_stretch_of_pages(Interval left, const Visit& visit) const {
    while (left.begin < left.end) {
      const auto& [end, pages] = *pages_by_end_.upper_bound(left.begin);
      visit(*pages.lock(), Interval{left.begin, std::min(end, left.end)});
      left.begin = end;
    }
  }

  void note_overlay(Interval pages) { overlays_.emplace(pages.begin, pages.end); }

  // Pages that another overlay needs stay.
  void remove_overlay(Interval pages) {
    const auto [first, last] = overlays_.equal_range(pages.begin);
    overlays_.erase(std::find_if(first, last, [&](const auto& other) { return other.second == pages.end; }));
    for (const auto& [begin, end] : overlays_) {
      device::remove_overlay(pages.begin, std::min(begin, pages.end));
      pages.begin = std::max(pages.begin, end);
    }
    device::remove_overlay(pages.begin, pages.end);
  }

 private:
  // Those that hold the first page.
  std::shared_ptr<device::HostPages> find_or_make_pages(Interval wanted, Region::Place place) {
    for (auto next = pages_by_end_.upper_bound(wanted.begin); next != pages_by_end_.end();
         next = pages_by_end_.erase(next)) {
      std::shared_ptr<device::HostPages> pages = next->second.lock();
      // The shadow that they were made for has failed.
      if (!pages) continue;
      const auto begin = static_cast<std::int64_t>(pages->begin());
      if (begin <= wanted.begin) return pages;
      wanted.end = std::min(wanted.end, begin);
      break;
    }
    std::size_t bytes = wanted.end - wanted.begin;
    const std::size_t largest = device::HostPages::largest_overlay();
    if (place == Region::Place::at_the_window && largest > 0) bytes = std::min(bytes, largest);
    auto made = std::make_shared<device::HostPages>(wanted.begin, wanted.begin + bytes);
    pages_by_end_.emplace(made->end(), made);
    return made;
  }

  std::map<std::int64_t, std::weak_ptr<Shadow>> by_end_;
  std::map<std::int64_t, std::weak_ptr<device::HostPages>> pages_by_end_;
  std::multimap<std::int64_t, std::int64_t> overlays_;  // begin and end
};

AllShadows& shadows_with(std::int64_t shift) {
  return immortal<std::array<AllShadows, Region::alignment>>()[shift];
}

// It scribbles on the shadow for a moment, so no peer may be using that.
bool survives_the_overlay(const Shadow& shadow) {
  const auto [begin, end] = shadow.addresses();
  const std::vector<std::byte> sample(shadow.exposed(),
                                      shadow.exposed() + std::min(end - begin, sample_size));
  const bool survives = driver_ignores_host_pages(begin, sample);
  std::ranges::copy(sample, shadow.exposed());
  return survives;
}

}  // namespace

// A neighbour's overlay is readable too, and must not go between the two questions.
bool is_open_to_cpu(Interval addresses) {
  const std::lock_guard lock(shadows_with(0).mutex);
  return std::ranges::all_of(std::array{addresses.begin, addresses.end - 1}, [](std::int64_t address) {
    return device::cpu_can_read(address) && !device::may_be_overlaid(address);
  });
}

bool driver_ignores_host_pages(std::uintptr_t address, const std::vector<std::byte>& expected) {
  std::ranges::transform(expected, reinterpret_cast<std::byte*>(address),
                         [](std::byte byte) { return ~byte; });
  return read_gpu(address, std::ssize(expected)) == expected;
}

// It delegates, so that the destructor runs if it throws.
Region::Region(Interval addresses, Place place, std::int64_t displacement_unit) : Region(addresses) {
  if (place == Place::aligned) shift_ = -addresses.begin & (alignment - 1);
  AllShadows& all = shadows_with(shift_);
  const std::lock_guard lock(all.mutex);
  for (Interval left = addresses; left.begin < left.end; left.begin = shadows_.back()->addresses().end) {
    // Room first: a shadow that is listed must have an owner.
    shadows_.reserve(shadows_.size() + 1);
    shadows_.push_back(all.find_or_make(left, shift_, place));
    shadows_.back()->note_elements(addresses.begin, displacement_unit);
    if (shadows_.back().use_count() > 1) shadows_.back()->publish(left);
  }
  place == Place::at_the_window ? expose_at_the_window() : expose_anywhere();
}

Region::~Region() {
  AllShadows& all = shadows_with(shift_);
  const std::lock_guard lock(all.mutex);
  if (is_overlaid_) all.remove_overlay(whole_pages(addresses_));
  if (!own_mapping_.empty()) munmap(own_mapping_.data(), own_mapping_.size());
  for (std::shared_ptr<Shadow>& shadow : shadows_) all.drop(shadow, shift_);
}

// Each window has addresses of its own, since MPICH 4.0 confuses windows whose addresses overlap.
void Region::expose_anywhere() {
  const Interval whole = whole_pages(addresses_, shift_);
  const std::size_t bytes = whole.end - whole.begin;
  void* mapping = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  own_mapping_ = {static_cast<std::byte*>(mapping), bytes};
  exposed_ = &own_mapping_[addresses_.begin + shift_ - whole.begin];
  shadows_with(shift_).for_each_stretch_of_pages(whole, [&](const device::HostPages& pages, Interval part) {
    if (pages.alias(part.begin, part.end, &own_mapping_[part.begin - whole.begin])) return;
    // An emulator may make no aliases, and one shadow can do without.
    if (shadows_.size() > 1) throw std::bad_alloc();
    exposed_ = pages.at(addresses_.begin + shift_);
  });
}

void Region::expose_at_the_window() {
  AllShadows& all = shadows_with(shift_);
  const device::Allocation gpu = device::locate(addresses_.begin);
  all.note_overlay(whole_pages(addresses_));
  is_overlaid_ = true;
  const char* obstacle = nullptr;
  all.for_each_stretch_of_pages(whole_pages(addresses_), [&](const device::HostPages& pages, Interval part) {
    if (obstacle == nullptr) obstacle = pages.overlay(part.begin, part.end);
  });
  const bool is_new = shadows_.front().use_count() == 1;
  if (obstacle == nullptr &&
      (device::locate(addresses_.begin) != gpu || (is_new && !survives_the_overlay(*shadows_.front())))) {
    obstacle = "they change what the driver finds there";
  }
  if (obstacle != nullptr) {
    throw Failure(
        Reason::unsupported,
        "base is %s memory, and in a dynamic window mpimedic needs host pages at its addresses, but "
        "%s; use MPI_Win_create, or --gpu=native if this MPI can attach it",
        name_of(gpu.kind), obstacle);
  }
  exposed_ = reinterpret_cast<std::byte*>(addresses_.begin);
}

Interval Region::own_part(Interval addresses) const {
  return {std::max(addresses.begin, addresses_.begin), std::min(addresses.end, addresses_.end)};
}

void Region::publish(Interval addresses) const {
  for (const auto& shadow : shadows_) shadow->publish(own_part(addresses));
}

bool Region::refresh(Interval addresses) const {
  bool changed = false;
  for (const auto& shadow : shadows_) changed = shadow->refresh(own_part(addresses)) || changed;
  return changed;
}

}  // namespace mpimedic::guard
