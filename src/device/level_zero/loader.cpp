#include "device/level_zero/loader.hpp"

#include <algorithm>
#include <memory>

#include "device/loader_watch.hpp"

namespace mpimedic::device::level_zero {
namespace {

// For the calls that first give a count, and then so many items.
template <class Item, class Call, class... Owner>
std::vector<Item> list_of(const Call& call, Owner... owner) {
  std::uint32_t count = 0;
  call(owner..., &count, nullptr);
  std::vector<Item> items(count);
  if (count > 0) call(owner..., &count, items.data());
  items.resize(std::min<std::size_t>(count, items.size()));
  return items;
}

// An engine that only copies is not held up by kernels.
std::uint32_t choose_copy_group(void* device) {
  const std::vector<QueueGroupProperties> groups = list_of<QueueGroupProperties>(queue_groups, device);
  const auto merit = [](const QueueGroupProperties& group) {
    return (group.flags & group_copies) == 0 ? 0 : (group.flags & group_computes) != 0 ? 1 : 2;
  };
  return std::ranges::max_element(groups, {}, merit) - groups.begin();
}

DeviceProperties properties_of(void* device) {
  DeviceProperties properties;
  device_properties(device, &properties);
  properties.name.back() = 0;
  return properties;
}

void* context_in(std::atomic<void*>& slot, std::mutex& mutex, void* driver) {
  if (void* made = slot.load(std::memory_order_acquire)) return made;
  const std::lock_guard lock(mutex);
  const ContextDescription description;
  if (void* made = nullptr; slot == nullptr) context_create(driver, &description, &made), slot = made;
  return slot;
}

// Older drivers list themselves also when they have not started, with a null handle.
bool lists_a_driver(int (*get)(std::uint32_t*, void**)) {
  std::uint32_t count = 0;
  void* first = nullptr;
  const auto ask = [&] {
    const int result = get(&(count = 0), nullptr);
    return result == success && count > 0 ? get(&(count = 1), &first) : result;
  };
  const int result = ask();
  // Only one that has started can have lost a device, and the next call reports that.
  if (result == device_lost) return true;
  return (result == success || (result != uninitialized && ask() == success)) && first != nullptr;
}

std::vector<Driver*> find_drivers() {
  std::vector<std::unique_ptr<Driver>> found;
  for (void* handle : list_of<void*>(get_drivers)) {
    auto driver = std::make_unique<Driver>();
    driver->handle = handle;
    for (void* device : list_of<void*>(get_devices, handle)) {
      if (properties_of(device).type == device_type_gpu) driver->gpus.push_back(&driver->gpu_with(device));
    }
    if (!driver->gpus.empty()) found.push_back(std::move(driver));
  }
  std::vector<Driver*> kept(found.size());
  std::ranges::transform(found, kept.begin(), &std::unique_ptr<Driver>::release);
  return kept;
}

}  // namespace

const char* name_of_result(int result) {
  switch (result) {
    case device_lost: return "ZE_RESULT_ERROR_DEVICE_LOST";
    case out_of_host_memory: return "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY";
    case out_of_device_memory: return "ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY";
    case uninitialized: return "ZE_RESULT_ERROR_UNINITIALIZED";
    case unsupported_feature: return "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE";
    case invalid_argument: return "ZE_RESULT_ERROR_INVALID_ARGUMENT";
    default: return nullptr;
  }
}

void* Driver::context() { return context_in(context_, mutex_, handle); }

void* Driver::allocating_context() { return context_in(allocating_context_, mutex_, handle); }

Gpu& Driver::gpu_with(void* device) {
  if (device == nullptr) return *gpus.front();
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(known_, device, &Gpu::handle); found != known_.end())
    return *found;
  const DeviceProperties properties = properties_of(device);
  const std::uint32_t copy_group = choose_copy_group(device);
  Gpu& gpu = known_.emplace_back();
  gpu.ordinal = static_cast<int>(known_.size()) - 1;
  gpu.id = id_from_uuid(properties.uuid);
  gpu.driver = this;
  gpu.handle = device;
  gpu.copy_group = copy_group;
  gpu.name = properties.name.data();
  return gpu;
}

// hwloc starts only the management interface. Asked then, the loader would take the driver for broken, and
// fail the program's own zeInit later. So the driver is asked first. And a loader may unload a driver that
// has found no GPU, but still pass calls on to it. So it is asked only while the driver is loaded.
bool loader_is_started() {
  static constinit std::atomic<std::uint64_t> libraries_searched{0};
  // The simulator, like other libraries that stand in for the loader, is its own driver.
  static const bool needs_driver = loader.find(translate_handle.name()) != nullptr;
  if (const std::uint64_t libraries = libraries_ever_loaded(); libraries != libraries_searched) {
    intel_driver.attach();
    libraries_searched = libraries;
  }
  if (intel_driver.is_attached()) {
    DriverTable table{};
    const bool can_ask =
        driver_table.try_twice(any_version_1, &table) == success && table.get_drivers != nullptr;
    if (can_ask && !lists_a_driver(table.get_drivers)) return false;
  } else if (needs_driver) {
    return false;
  }
  return lists_a_driver([](std::uint32_t* count, void** list) { return get_drivers.try_call(count, list); });
}

std::span<Driver* const> drivers() {
  static constinit std::atomic<bool> was_started{false};
  if (!was_started.load(std::memory_order_relaxed)) {
    if (!loader_is_started()) return {};
    was_started = true;
  }
  static const std::vector<Driver*>& all = *new std::vector(find_drivers());
  return all;
}

}  // namespace mpimedic::device::level_zero
