// The GPU of the first vendor that has one. Unlike the guard, the probe starts the driver itself.
#pragma once

#include <cstddef>

#include "device/backend.hpp"
#include "record/cells.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::probe {

std::string text_of(const device::Error& error);

class Gpu {
 public:
  // Takes the device of this rank, as a program would. Having none is no error.
  explicit Gpu(const record::probe::Task& task);

  bool usable() const { return backend_ != nullptr; }
  // Only if it is usable.
  device::Backend& backend() const { return *backend_; }
  // Also of one that is not usable. NVIDIA if none has a driver.
  record::GpuVendor vendor() const { return facts_.vendor.value_or(record::GpuVendor::nvidia); }
  const record::probe::GpuFacts& facts() const { return facts_; }

  // Null if the driver has no such memory. It is never freed.
  void* allocate(record::Memory memory, std::size_t bytes) const;
  // Between any two kinds of memory, and finished on return.
  void copy(void* to, const void* from, std::size_t bytes) const;

 private:
  record::probe::GpuFacts try_vendor(record::GpuVendor vendor, const std::vector<std::string>& libraries);

  device::Backend* backend_ = nullptr;
  record::probe::GpuFacts facts_;
};

}  // namespace mpimedic::probe
