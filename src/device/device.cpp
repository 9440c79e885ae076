#include "device/device.hpp"

#include <algorithm>

#include "device/cuda/backend.hpp"

namespace mpimedic::device {
namespace {

constinit cuda::Backend cuda_backend;
constexpr std::array<Backend*, 1> all_backends{&cuda_backend};
constinit std::atomic<std::uint64_t> libraries_at_last_search{0};

// Asks the attached ones until one says yes.
template <class Question>
bool any_attached(const Question& question) {
  const unsigned attached = detail::attached_backends.load(std::memory_order_acquire);
  for (std::size_t i = 0; i < all_backends.size(); ++i) {
    if ((attached >> i & 1) != 0 && question(*all_backends[i])) return true;
  }
  return false;
}

std::string joined(std::string (Backend::*text_of)() const) {
  std::string text;
  any_attached([&](const Backend& backend) { return text += (backend.*text_of)(), false; });
  return text;
}

}  // namespace

std::span<Backend* const> backends() { return all_backends; }

bool detail::attach_new_drivers() {
  const std::uint64_t libraries = libraries_ever_loaded();
  if (libraries == libraries_at_last_search.load()) return driver_found();
  for (std::size_t i = 0; i < all_backends.size(); ++i) {
    if (all_backends[i]->attach()) attached_backends |= 1U << i;
  }
  libraries_at_last_search.store(libraries);
  return driver_found();
}

void watch_for_driver(LoaderMark anchor) {
  if (anchor != nullptr && !driver_loaded()) set_anchor(anchor);
}

Backend* attached_backend(record::GpuVendor vendor) {
  Backend* found = nullptr;
  return any_attached([&](Backend& backend) { return (found = &backend)->vendor() == vendor; }) ? found
                                                                                                : nullptr;
}

std::optional<Allocation> current_device() {
  std::optional<Allocation> current;
  any_attached([&](Backend& backend) { return (current = backend.current_device()).has_value(); });
  return current;
}

Allocation locate(std::uintptr_t address) {
  Allocation found;
  if (!surely_host(address))
    any_attached([&](Backend& backend) { return (found = backend.locate(address)).on_gpu(); });
  return found;
}

bool is_on_host(std::uintptr_t address) {
  return surely_host(address) ||
         !any_attached([&](const Backend& backend) { return !backend.says_host(address); });
}

std::uintptr_t address_granule() {
  std::uintptr_t smallest = UINTPTR_MAX;
  for (const Backend* backend : all_backends)
    smallest = std::min(smallest, backend->capabilities().address_granule);
  return smallest;
}

std::string driver_file() { return joined(&Backend::driver_file); }
std::string visible_devices() { return joined(&Backend::visible_devices); }

bool driver_initialised() {
  return any_attached([](const Backend& backend) { return backend.is_initialised(); });
}

bool thread_has_context() {
  return any_attached([](const Backend& backend) { return backend.thread_has_context(); });
}

bool process_has_context() {
  return any_attached([](const Backend& backend) { return backend.process_has_context(); });
}

bool wait_for_device(const Allocation* allocation) {
  if (allocation != nullptr) return allocation->backend->wait_for_device(allocation);
  return !any_attached([](const Backend& backend) { return !backend.wait_for_device(nullptr); });
}

}  // namespace mpimedic::device
