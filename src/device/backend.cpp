#include "device/backend.hpp"

#include <cstdio>

#include "device/deferred.hpp"

namespace mpimedic::device {

// After a failed wait the copies may not have run, and a second wait alone would report them done.
void Queue::copy_and_wait(std::span<const Box> boxes) {
  copy(boxes);
  try {
    wait();
  } catch (const Error&) {
    copy(boxes);
    wait();
  }
}

std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04X:%02X:%02X.%X", domain, bus, device, function);
  return text.data();
}

std::optional<Allocation> Backend::locate_spare(const Allocation& made) {
  std::optional<Allocation> found;
  try {
    found = locate(made.begin);
  } catch (const Error&) {
    found.reset();
  }
  if (found && found->on_gpu() && found->begin == made.begin) return found;
  defer([made] { made.backend->free_spare(made); });
  return std::nullopt;
}

}  // namespace mpimedic::device
