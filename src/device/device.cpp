#include "device/device.hpp"

#include <algorithm>

#include "device/cuda/backend.hpp"
#include "device/host_overlay.hpp"
#include "device/level_zero/backend.hpp"
#include "device/rocm/backend.hpp"

namespace mpimedic::device {
namespace {

constinit cuda::Backend cuda_backend;
constinit rocm::Backend rocm_backend;
constinit level_zero::Backend level_zero_backend;
constexpr std::array<Backend*, 3> all_backends{&cuda_backend, &rocm_backend, &level_zero_backend};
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

}  // namespace

std::span<Backend* const> backends() { return all_backends; }

void detail::attach_new_drivers() {
  const std::uint64_t libraries = libraries_ever_loaded();
  if (libraries == libraries_at_last_search.load()) return;
  for (std::size_t i = 0; i < all_backends.size(); ++i) {
    if (!all_backends[i]->attach()) continue;
    offsets_in_granule &= all_backends[i]->capabilities().address_granule - 1;
    attached_backends |= 1U << i;
  }
  libraries_at_last_search.store(libraries);
}

void watch_for_driver(LoaderMark anchor) {
  if (anchor == nullptr) return;
  detail::attach_new_drivers();
  set_anchor(anchor);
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
  // Some runtimes refuse to be asked about null.
  if (address == 0 || surely_host(address)) return {};
  Allocation found;
  std::optional<Error> failure;
  const bool is_on_gpu = any_attached([&](Backend& backend) {
    try {
      return (found = backend.locate(address)).on_gpu();
    } catch (const Error& error) {
      return failure = error, false;
    }
  });
  // A broken GPU must not stop the host messages with which the program reports it.
  if (!is_on_gpu && failure && (!cpu_can_read(address) || may_be_overlaid(address))) throw *failure;
  return found;
}

bool is_on_host(std::uintptr_t address) {
  return surely_host(address) ||
         !any_attached([&](const Backend& backend) { return !backend.says_host(address); });
}

bool thread_has_context() {
  return any_attached([](const Backend& backend) { return backend.thread_has_context(); });
}

bool process_has_context() {
  return any_attached([](const Backend& backend) { return backend.process_has_context(); });
}

const char* wait_for_device(const Allocation* allocation) {
  if (allocation != nullptr) return allocation->backend->wait_for_device(allocation);
  const char* obstacle = nullptr;
  any_attached(
      [&](const Backend& backend) { return (obstacle = backend.wait_for_device(nullptr)) != nullptr; });
  return obstacle;
}

}  // namespace mpimedic::device
