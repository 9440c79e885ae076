// All staged buffers of one call.
#pragma once

#include <array>
#include <optional>

#include "guard/staging/gpu_buffers.hpp"
#include "guard/staging/staged_buffer.hpp"

namespace mpimedic::guard {

class Staging {
 public:
  // Points the invocation at host memory. This object must live until MPI is done with that.
  Staging(Invocation& invocation, const GpuBuffers& gpu);

  bool is_written() const;
  bool needs_status() const;
  // By the call's order, in which what is sent comes before what is received. Null if it is on the host.
  const StagedBuffer* first_buffer() const { return buffer(0); }
  const StagedBuffer* last_buffer() const { return buffer(buffer_count_ - 1); }

  // Before each use, in this order. `fetch` adds the copies of what MPI reads, and `prepare` follows their
  // end.
  void mark() const;
  void fetch(Transfer& transfer) const;
  void prepare();

  // Adds the copies of what MPI wrote.
  void deliver(Transfer& transfer, const Outcome& outcome);

 private:
  const StagedBuffer* buffer(std::size_t index) const {
    return buffers_[index] ? &*buffers_[index] : nullptr;
  }

  std::size_t buffer_count_;
  std::array<std::optional<StagedBuffer>, max_buffers> buffers_;
};

}  // namespace mpimedic::guard
