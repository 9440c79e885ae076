#include "probe/page_kernel.hpp"

#include <cstdlib>
#include <stdexcept>

#include "device/deferred.hpp"

namespace mpimedic::probe {
namespace {

constexpr std::size_t page_bytes = 4096;

std::size_t pages_in(std::size_t bytes) { return (bytes + page_bytes - 1) / page_bytes; }

// The kernel is compiled in the background, and each wait for that is bounded.
bool load_kernel(device::Queue& queue) {
  constexpr int most_waits = 4;
  for (int waits = 0; waits < most_waits && !queue.has_kernel(); ++waits) device::wait_for_deferred();
  return queue.has_kernel();
}

// Null if the kernel cannot run, or cannot read this list.
device::OwnedQueue queue_with_kernel(device::Backend& backend, std::uintptr_t buffer, void* list,
                                     std::size_t list_bytes) try {
  const device::Allocation memory = backend.locate(buffer);
  device::OwnedQueue queue = backend.queue_for(memory);
  const auto first = reinterpret_cast<std::uintptr_t>(list);
  const bool can_read = backend.pin(list, list_bytes, memory) &&
                        queue->open_to_kernel(first, first + list_bytes).holds(first, first + list_bytes);
  return can_read && load_kernel(*queue) ? std::move(queue) : nullptr;
} catch (const device::Error&) {
  return nullptr;
}

}  // namespace

// The guard's kernel for packing serves: it copies one word of each page.
PageKernel::PageKernel(const Gpu& gpu, const BufferPair& buffers) {
  if (!buffers.exists()) return;
  const auto to = reinterpret_cast<std::uintptr_t>(buffers.send.address());
  const auto from = reinterpret_cast<std::uintptr_t>(buffers.receive.address());
  const std::size_t count = buffers.send.bytes() / page_bytes;
  const std::size_t list_bytes = pages_in(count * sizeof(device::Block)) * page_bytes;
  void* list = std::aligned_alloc(page_bytes, list_bytes);
  if (list == nullptr) return;
  pages_ = {static_cast<device::Block*>(list), count};
  for (std::size_t page = 0; page < count; ++page)
    pages_[page] = {to + page * page_bytes, from + page * page_bytes, sizeof(double)};
  queue_ = queue_with_kernel(gpu.backend(), to, list, list_bytes);
}

void PageKernel::run(std::size_t bytes) const try {
  if (!queue_->copy_blocks(pages_.first(pages_in(bytes)))) throw std::runtime_error("a kernel did not start");
  queue_->wait();
} catch (const device::Error& error) {
  throw std::runtime_error(text_of(error));
}

}  // namespace mpimedic::probe
