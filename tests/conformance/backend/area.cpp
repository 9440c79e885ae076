#include "area.hpp"

#include <sys/mman.h>

#include <cstring>
#include <stdexcept>

namespace conformance {

GpuVendor vendor_under_test() {
  const driver::Runtime* runtime = &driver::runtime();
  if (runtime == &driver::cuda()) return GpuVendor::nvidia;
  return runtime == &driver::hip() ? GpuVendor::amd : GpuVendor::intel;
}

device::Backend& backend() {
  driver::start();
  device::Backend* found = device::driver_loaded() ? device::attached_backend(vendor_under_test()) : nullptr;
  if (found == nullptr) throw std::runtime_error("no back end has attached to the runtime");
  return *found;
}

const char* name_of(Place place) {
  constexpr const char* names[] = {"pageable", "pinned by the back end", "pinned by the program", "device",
                                   "managed",  "second device"};
  return names[static_cast<int>(place)];
}

Area::Area(Place place, std::size_t size) : place_(place), size_(size) {
  if (place > Place::pinned_by_backend) {
    const Memory memory = place == Place::pinned_by_program ? Memory::pinned
                          : place == Place::managed         ? Memory::managed
                                                            : Memory::device;
    start_ = of_runtime_.emplace(memory, size, device()).data();
    return;
  }
  // Not the heap, about which no runtime is asked.
  start_ = static_cast<std::byte*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (place == Place::pinned_by_backend) {
    const driver::Allocation near(Memory::device, 1);
    EXPECT_TRUE(backend().pin(start_, size, backend().locate(reinterpret_cast<std::uintptr_t>(near.data()))));
  }
}

Area::~Area() {
  if (place_ == Place::pinned_by_backend) {
    EXPECT_TRUE(backend().unpin(start_));
  }
  if (!of_runtime_) munmap(start_, size_);
}

void Area::write(const Bytes& bytes) const {
  if (place_ < Place::device) return void(std::memcpy(start_, bytes.data(), bytes.size()));
  driver::copy(start_, bytes.data(), bytes.size(), device());
}

Bytes Area::read(std::size_t size) const {
  Bytes bytes(size);
  if (place_ < Place::device) {
    std::memcpy(bytes.data(), start_, size);
  } else {
    driver::copy(bytes.data(), start_, size, device());
  }
  return bytes;
}

void copy_box(const device::Allocation& near, const device::Box& box) {
  const device::OwnedQueue queue = backend().queue_for(near);
  queue->copy({&box, 1});
  queue->wait();
}

}  // namespace conformance
