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
  const StagedBuffer& first_buffer() const { return *buffers_[gpu_.first()]; }

  // Copies in what MPI reads.
  void fetch();
  // Copies out what MPI wrote.
  void deliver(const Outcome& outcome);

 private:
  GpuBuffers gpu_;
  std::array<std::optional<StagedBuffer>, max_buffers> buffers_;
};

}  // namespace mpimedic::guard
