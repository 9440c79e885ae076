// A queue made of copies that keep no order by themselves. Each signals a link, for which the next one waits.
//
// The GPU is given only its own memory and pinned memory. The rest passes through a bounce buffer, since
// runtimes either refuse it, or pin it for the copy by a size that some get wrong.
#pragma once

#include <optional>
#include <vector>

#include "device/dma/backend.hpp"

namespace mpimedic::device::dma {

enum class Direction { to_gpu, to_host, on_gpu };

class Queue : public device::Queue {
 public:
  static Queue* take_idle(Gpu& gpu);

  bool serves(const Allocation& allocation) const final { return allocation.context == &gpu_; }
  void copy(std::span<const Box> boxes) final;
  bool poll() final;
  void wait() final;

  // Until it is given back, the GPU copies managed memory even if the host has it, and so takes it.
  void take_managed_memory() { takes_managed_memory_ = true; }

 protected:
  static constexpr int max_links = 64;
  static constexpr std::size_t bounce_bytes = 256 << 10;

  Queue(Backend& backend, Gpu& gpu) : backend_(backend), gpu_(gpu) {}

  // Calls `start` with a link that is not signalled. Its copy waits for the link before it, if there is one.
  // Gives what `start` does, which is 0 if there is a copy.
  template <class Start>
  int chain(const Start& start) {
    if (links_in_use_ == max_links) links_have_ended(true);
    arm(links_in_use_);
    const int result = start(links_in_use_);
    if (result == 0) ++links_in_use_;
    return result;
  }

 private:
  // Each time that it is taken.
  virtual void begin_use() {}

  // These two get the GPU's addresses, and use `chain`.
  virtual void start_flat(const Box& box, Direction direction) = 0;
  // False if it must be cut up. A part of it may have been started.
  virtual bool start_strided(const Box& box, Direction direction) = 0;

  virtual void arm(int link) = 0;
  virtual bool is_signalled(int link) = 0;
  virtual void wait_for(int link) = 0;
  // Of `bounce_bytes`. It is asked for once, and ends with the queue.
  virtual Pinned make_bounce_buffer() = 0;

  void release() final;

  class Ends;

  bool copy_unless_memory_moves(std::span<const Box> boxes);
  void copy_with_host(Box box, Direction direction);
  void start(const Box& box, Direction direction);
  void bounce(const Box& box, Direction direction);
  bool links_have_ended(bool wait);
  void abandon_links();
  void drain();

  Backend& backend_;
  Gpu& gpu_;
  Queue* next_idle_ = nullptr;
  int links_in_use_ = 0;
  bool takes_managed_memory_ = false;
  // `copy` waits too, and after a failed wait the caller must make all copies again. So it hears of it there.
  std::optional<Error> error_;
  Pinned bounce_buffer_;
  std::size_t bounced_bytes_ = 0;
  std::vector<Box> to_unpack_;  // from the bounce buffer, once the links are signalled
};

}  // namespace mpimedic::device::dma
