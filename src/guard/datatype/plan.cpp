#include "guard/datatype/plan.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "device/device.hpp"
#include "guard/datatype/contents.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/hash.hpp"

namespace mpimedic::guard {
namespace {

using abi::Handle;
using SharedPlan = std::shared_ptr<const TypePlan>;

// The ends of all runs, less those between two that are too close for a granule of GPU addresses to fit.
std::vector<std::int64_t> choose_probes(const Layout& layout) {
  std::vector<std::int64_t> ends;
  for (const Run& run : layout.runs()) {
    const Interval bounds = run.bounds();
    ends.insert(ends.end(), {bounds.begin, bounds.end - 1});
  }
  std::ranges::sort(ends);
  // The plan may outlast the loading of another vendor's driver.
  constexpr std::int64_t granule = device::smallest_address_granule;
  std::vector<std::int64_t> probes;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    const bool inner = i > 0 && i + 1 < ends.size();
    if (!inner || ends[i + 1] - probes.back() >= granule) probes.push_back(ends[i]);
  }
  return probes;
}

SharedPlan make_plan(Handle type) {
  auto plan = std::make_shared<TypePlan>();
  const TypeBounds& bounds = plan->bounds = TypeBounds::of(type);
  plan->flat = flatten(type);
  if (!plan->flat) {
    plan->probes = {bounds.true_lower_bound, bounds.true_lower_bound + bounds.true_extent - 1};
    return plan;
  }
  const std::vector<Run>& runs = plan->flat->layout.runs();
  plan->dense =
      runs.size() == 1 && runs[0].offset == 0 && runs[0].width == bounds.size && bounds.extent == bounds.size;
  plan->probes = choose_probes(plan->flat->layout);
  return plan;
}

// The predefined types, which most calls use: found without a lock or an MPI call, and never removed.
class NamedPlans {
 public:
  const TypePlan* find(Handle type) const {
    for (std::size_t i = home_of(type, slots_.size());; i = (i + 1) % slots_.size()) {
      const Entry* entry = slots_[i].load(std::memory_order_acquire);
      if (entry == nullptr) return nullptr;
      if (entry->type == type) return entry->plan.get();
    }
  }

  const TypePlan* add(Handle type) {
    const auto* entry = new Entry{type, make_plan(type)};
    entry->plan->known_committed = true;
    for (std::size_t i = home_of(type, slots_.size());; i = (i + 1) % slots_.size()) {
      const Entry* other = nullptr;
      if (slots_[i].compare_exchange_strong(other, entry)) return entry->plan.get();
      if (other->type != type) continue;
      delete entry;
      return other->plan.get();
    }
  }

 private:
  struct Entry {
    Handle type;
    SharedPlan plan;
  };

  std::array<std::atomic<const Entry*>, 512> slots_{};  // MPIs name about a hundred types
};

// Other plans are attributes of their type. So a handle that comes back as another type has none.
class AttachedPlans {
 public:
  const TypePlan* find(Handle type) {
    const int key = key_.load();
    Attribute* attribute = nullptr;
    int found = 0;
    if (key != no_key) pmpi::Type_get_attr(type, key, &attribute, &found);
    if (found == 0) return nullptr;
    // MPICH gives out several references to a type under one handle, and it outlives all but the last.
    Listing& listing = *attribute->listing;
    if (listing.in_doubt && listing.plan == attribute->plan.get()) listing.in_doubt = false;
    return attribute->plan.get();
  }

  const TypePlan* find_listed(Handle type) const {
    const Listing& listing = listings_[home_of(type, listings_.size())];
    return type != 0 && listing.type == type && !listing.in_doubt ? listing.plan.load() : nullptr;
  }

  void doubt(Handle type) {
    if (Listing& listing = listings_[home_of(type, listings_.size())]; listing.type == type)
      listing.in_doubt = true;
  }

  const TypePlan* add(Handle type) {
    Listing& listing = listings_[home_of(type, listings_.size())];
    auto attribute = std::make_unique<Attribute>(Attribute{make_plan(type), &listing});
    // Replacing an attribute would free a plan that another thread is using.
    const std::lock_guard lock(mutex_);
    if (const TypePlan* known = find(type)) return known;
    if (int key = no_key;
        key_ == no_key && pmpi::Type_create_keyval(&do_not_copy, &release, &key, nullptr) == abi::success) {
      key_ = key;
    }
    if (key_ == no_key || pmpi::Type_set_attr(type, key_.load(), attribute.get()) != abi::success) {
      throw Failure(Reason::no_memory, "MPI could not attach an attribute to the datatype");
    }
    if (listing.type == 0 || listing.type == type) {
      listing.plan = attribute->plan.get();
      listing.in_doubt = false;
      listing.type = type;
    }
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): `release` frees it
    return attribute.release()->plan.get();
  }

  void forget_key() {
    key_ = no_key;
    for (Listing& listing : listings_) listing.type = 0;
  }

 private:
  // Saves asking MPI. A type keeps its place for life, so a reader that finds its own type needs no lock.
  struct Listing {
    std::atomic<Handle> type{0};
    std::atomic<const TypePlan*> plan{nullptr};
    std::atomic<bool> in_doubt{false};
  };

  struct Attribute {
    SharedPlan plan;
    Listing* listing;
  };

  static constexpr int no_key = -1;

  static int do_not_copy(abi::Word /*type*/, int /*key*/, void* /*state*/, void* /*in*/, void* /*out*/,
                         int* copied) {
    *copied = 0;
    return abi::success;
  }

  static int release(abi::Word /*type*/, int /*key*/, void* value, void* /*state*/) {
    const std::unique_ptr<Attribute> attribute(static_cast<Attribute*>(value));
    const TypePlan* listed = attribute->plan.get();
    if (attribute->listing->plan.compare_exchange_strong(listed, nullptr)) attribute->listing->type = 0;
    return abi::success;
  }

  std::mutex mutex_;
  std::atomic<int> key_{no_key};
  std::array<Listing, 1024> listings_{};
};

constinit NamedPlans named_plans;
constinit AttachedPlans attached_plans;

}  // namespace

const TypePlan* plan_of(Handle type) {
  if (const TypePlan* plan = named_plans.find(type)) return plan;
  // Asking about these would raise the error on another communicator than the call's.
  if (type == 0 || type == abi::predefined().datatype_null) return nullptr;
  if (const TypePlan* plan = attached_plans.find(type)) return plan;
  const Envelope envelope = Envelope::of(type);
  if (envelope.combiner == abi::absent) return nullptr;
  return envelope.named() ? named_plans.add(type) : attached_plans.add(type);
}

const TypePlan* known_predefined_plan(Handle type) { return named_plans.find(type); }

const TypePlan* known_derived_plan(Handle type) { return attached_plans.find_listed(type); }

void doubt_derived_plan(Handle type) { attached_plans.doubt(type); }

void forget_type_key() { attached_plans.forget_key(); }

}  // namespace mpimedic::guard
