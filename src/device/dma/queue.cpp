#include "device/dma/queue.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "device/host_memory.hpp"

namespace mpimedic::device::dma {
namespace {

// Cut across its outermost dimension.
std::array<Box, 2> halves_of(const Box& box) {
  std::size_t Box::*const count = box.slices > 1 ? &Box::slices : box.rows > 1 ? &Box::rows : &Box::width;
  Box first = box;
  Box second = box;
  first.*count /= 2;
  second.*count -= first.*count;
  for (BoxEnd* end : {&second.to, &second.from})
    end->address += first.*count * (box.slices > 1 ? end->slice_pitch() : box.rows > 1 ? end->row_pitch : 1);
  return {first, second};
}

// The runtimes check no bounds, and a fault on the GPU ends the process.
[[noreturn]] void throw_bad_address() {
  throw Error{"a copy", 1, "it reaches past its allocation, or that has been freed"};
}

}  // namespace

Queue* Queue::take_idle(Gpu& gpu) {
  const std::lock_guard lock(gpu.idle_mutex);
  if (gpu.first_idle == nullptr) return nullptr;
  gpu.first_idle->begin_use();
  return std::exchange(gpu.first_idle, gpu.first_idle->next_idle_);
}

// Tells where one end of each box lies, and asks once for each allocation.
//
// Managed memory moves as a whole when the CPU or a copy touches it, and loses what the other is writing. So
// whichever has it now makes the copy.
class Queue::Ends {
 public:
  explicit Ends(const Queue& queue) : queue_(queue) {}

  bool is_on_gpu(const Box& box, const BoxEnd& end) {
    if (!known_.holds(end.address) && !look_up(end.address)) return false;
    if (box.span_of(end) > known_.end - end.address) throw_bad_address();
    return gpu_has_it_;
  }

  bool has_managed_memory_on_gpu() const { return !managed_on_gpu_.empty(); }
  bool has_any_moved() const { return std::ranges::any_of(managed_on_gpu_, cpu_can_read); }

 private:
  bool look_up(std::uintptr_t address) {
    if (surely_host(address) || queue_.backend_.pinned_address(address, 1, queue_.gpu_) != 0) return false;
    const Allocation found = queue_.backend_.locate(address);
    if (!found.on_gpu() && cpu_can_read(address)) return false;
    if (!found.holds(address)) throw_bad_address();
    known_ = found;
    const bool stays_put = found.kind == MemoryKind::managed && !queue_.takes_managed_memory_;
    gpu_has_it_ = !stays_put || !cpu_can_read(address);
    if (stays_put && gpu_has_it_) managed_on_gpu_.push_back(address);
    return true;
  }

  const Queue& queue_;
  Allocation known_;
  bool gpu_has_it_ = true;
  std::vector<std::uintptr_t> managed_on_gpu_;
};

void Queue::copy(std::span<const Box> boxes) {
  try {
    while (!error_ && !copy_unless_memory_moves(boxes)) {
    }
  } catch (const Error& error) {
    error_ = error;
  }
}

bool Queue::copy_unless_memory_moves(std::span<const Box> boxes) {
  Ends destinations(*this);
  Ends sources(*this);
  for (const Box& box : boxes) {
    if (box.bytes() == 0) continue;
    const bool to_gpu = destinations.is_on_gpu(box, box.to);
    const bool from_gpu = sources.is_on_gpu(box, box.from);
    if (to_gpu && from_gpu) {
      start(box, Direction::on_gpu);
    } else if (to_gpu || from_gpu) {
      copy_with_host(box, to_gpu ? Direction::to_gpu : Direction::to_host);
    } else {
      drain();
      copy_on_cpu(box);
    }
  }
  if (!destinations.has_managed_memory_on_gpu()) return true;
  drain();
  return !destinations.has_any_moved();
}

void Queue::copy_with_host(Box box, Direction direction) {
  BoxEnd& host = direction == Direction::to_gpu ? box.from : box.to;
  const std::uintptr_t on_gpu = backend_.pinned_address(host.address, box.span_of(host), gpu_);
  if (on_gpu == 0) return bounce(box, direction);
  host.address = on_gpu;
  start(box, direction);
}

void Queue::start(const Box& box, Direction direction) {
  if (box.is_flat()) return start_flat(box, direction);
  if (start_strided(box, direction)) return;
  for (const Box& half : halves_of(box)) start(half, direction);
}

void Queue::bounce(const Box& box, Direction direction) {
  if (box.bytes() > bounce_bytes) {
    for (const Box& half : halves_of(box)) bounce(half, direction);
    return;
  }
  if (bounce_buffer_.bytes == 0) bounce_buffer_ = make_bounce_buffer();
  // An earlier copy may be about to write what this one reads.
  if (bounced_bytes_ + box.bytes() > bounce_bytes || (direction == Direction::to_gpu && !to_unpack_.empty()))
    drain();
  const BoxEnd for_cpu{bounce_buffer_.on_host + bounced_bytes_, box.width, box.rows};
  const BoxEnd for_gpu{bounce_buffer_.on_gpu + bounced_bytes_, box.width, box.rows};
  constexpr std::size_t alignment = 64;
  bounced_bytes_ += (box.bytes() + alignment - 1) / alignment * alignment;
  const auto between = [&](const BoxEnd& to, const BoxEnd& from) {
    return Box{to, from, box.width, box.rows, box.slices};
  };
  if (direction == Direction::to_gpu) {
    copy_on_cpu(between(for_cpu, box.from));
    start(between(box.to, for_gpu), direction);
  } else {
    start(between(for_gpu, box.from), direction);
    to_unpack_.push_back(between(box.to, for_cpu));
  }
}

bool Queue::links_have_ended(bool wait) try {
  if (links_in_use_ > 0 && wait) wait_for(links_in_use_ - 1);
  if (links_in_use_ > 0 && !wait && !is_signalled(links_in_use_ - 1)) return false;
  links_in_use_ = 0;
  return true;
} catch (const Error&) {
  abandon_links();
  throw;
}

// A copy behind one that has failed would fail too. Those that still run must end before their links are used
// again.
void Queue::abandon_links() {
  for (int link = 0, links = std::exchange(links_in_use_, 0); link < links; ++link) {
    try {
      wait_for(link);
    } catch (const Error&) {
      continue;
    }
  }
  to_unpack_.clear();
}

void Queue::drain() {
  links_have_ended(true);
  for (const Box& box : to_unpack_) copy_on_cpu(box);
  to_unpack_.clear();
  bounced_bytes_ = 0;
}

bool Queue::poll() {
  if (!error_ && !links_have_ended(false)) return false;
  wait();
  return true;
}

void Queue::wait() {
  if (error_) throw *std::exchange(error_, std::nullopt);
  drain();
}

// Whoever has not waited does not want the data.
void Queue::release() {
  to_unpack_.clear();
  error_.reset();
  takes_managed_memory_ = false;
  try {
    drain();
  } catch (const Error&) {
    delete this;
    return;
  }
  const std::lock_guard lock(gpu_.idle_mutex);
  next_idle_ = std::exchange(gpu_.first_idle, this);
}

}  // namespace mpimedic::device::dma
