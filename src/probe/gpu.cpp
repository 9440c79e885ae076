#include "probe/gpu.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>

#include "device/device.hpp"
#include "record/gpu_software.hpp"
#include "record/probe_protocol.hpp"
#include "record/settings.hpp"

namespace mpimedic::probe {

std::string text_of(const device::Error& error) {
  return std::string(error.call) + " returned " + std::to_string(error.code) + " (" + error.name + ')';
}

// Machines have runtimes for GPUs that they lack. But a GPU that is there and cannot be used is what the user
// needs to hear of, and not another one, such as the processor's own.
Gpu::Gpu(const record::probe::Task& task) {
  for (const record::GpuVendor vendor : task.vendor) {
    record::probe::GpuFacts facts = try_vendor(vendor, task.all(&record::probe::ForRanks::gpu_library));
    const bool is_final = usable() || facts.on_node > 0 || is_driver_mismatch(facts);
    if (is_final || vendor == task.vendor.front() || (!facts_.vendor && facts.vendor))
      facts_ = std::move(facts);
    if (is_final) return;
  }
}

record::probe::GpuFacts Gpu::try_vendor(record::GpuVendor vendor, const std::vector<std::string>& libraries) {
  record::probe::GpuFacts facts;
  // The program's own search path found these.
  for (const std::string& path : libraries) {
    if (record::vendors_of_library(path) == vendor) dlopen(path.c_str(), RTLD_LAZY);
  }
  device::Backend& backend = **std::ranges::find(device::backends(), vendor, &device::Backend::vendor);
  if (const char* obstacle = backend.load_driver()) return {.problem = obstacle};
  facts.vendor = vendor;
  facts.on_node = record::gpus_on_node(vendor);
  try {
    const std::optional<device::StartedDevice> started = backend.start_device(record::rank_on_node());
    if (!started) {
      facts.problem = std::string(record::runtime_of(vendor)) + " shows no device";
      return facts;
    }
    facts.visible = started->visible;
    facts.device = started->ordinal;
    facts.name = started->name;
    facts.bus = started->bus;
    backend_ = &backend;
  } catch (const device::Error& error) {
    facts.problem = text_of(error);
    facts.code = error.code;
  }
  facts.driver = backend.driver_file();
  return facts;
}

void* Gpu::allocate(record::Memory memory, std::size_t bytes) const {
  using enum device::MemoryKind;
  constexpr std::array<device::MemoryKind, record::memories.size()> kinds{host, device, pool, mapped,
                                                                          managed};
  return backend_->allocate(kinds[static_cast<std::size_t>(memory)], bytes);
}

void Gpu::copy(void* to, const void* from, std::size_t bytes) const try {
  backend_->copy_and_wait(to, from, bytes);
} catch (const device::Error& error) {
  throw std::runtime_error(text_of(error));
}

}  // namespace mpimedic::probe
