// The back end of the vendor that MPIMEDIC_TEST_VENDOR names, and memory that a program has made for it.
#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "conformance/pattern.hpp"
#include "device/device.hpp"
#include "mpi/support/driver.hpp"

namespace conformance {

namespace device = mpimedic::device;
namespace driver = mpimedic::test::driver;
using mpimedic::record::GpuVendor;
using mpimedic::test::Memory;

GpuVendor vendor_under_test();
// Starts the runtime as a program does, and then attaches to it.
device::Backend& backend();

// Intel's driver may keep freed memory for reuse, and then still describes it.
inline bool forgets_freed_memory() { return vendor_under_test() != GpuVendor::intel || driver::simulated(); }

enum class Place { pageable, pinned_by_backend, pinned_by_program, device, managed, second_device };
const char* name_of(Place place);

// It is written and read through the program's runtime, never through the back end.
class Area {
 public:
  Area(Place place, std::size_t size);
  Area(Place place, const Bytes& bytes) : Area(place, bytes.size()) { write(bytes); }
  Area(const Area&) = delete;
  Area& operator=(const Area&) = delete;
  ~Area();

  std::byte* data() const { return start_; }
  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(start_); }
  std::size_t size() const { return size_; }
  device::Allocation allocation() const { return backend().locate(address()); }

  void write(const Bytes& bytes) const;
  Bytes read(std::size_t size) const;
  Bytes read() const { return read(size_); }

 private:
  int device() const { return place_ == Place::second_device ? 1 : 0; }

  Place place_;
  std::size_t size_;
  std::optional<driver::Allocation> of_runtime_;
  std::byte* start_;
};

// Through a queue for `near`, and waited for.
void copy_box(const device::Allocation& near, const device::Box& box);

}  // namespace conformance
