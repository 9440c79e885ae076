// The graph captures in progress, and which calls break them.
#pragma once

#include <vector>

#include "context.hpp"

namespace sim {

// Sets the calling thread's mode, and gives the one before. Modes and statuses are numbered as in CUDA and
// HIP.
unsigned exchange_capture_mode(unsigned mode);

class Captures {
 public:
  void begin(const StreamRef& captured, unsigned mode);
  // Throws if the capture was broken, and ends it all the same.
  void end(Stream& stream);
  void forget(Stream& stream);
  void forget_all_of(const Context& context);

  unsigned status(const StreamRef& queue) const;

  // Each of these invalidates the captures that forbid the call, and throws if there are any.
  void admit_unsafe_call();
  void admit_use_of_legacy_stream(const Context& context);
  void admit_wait_for(const Context& context);
  // These two are unsafe calls as well.
  void admit_wait_for(const Stream& stream);
  void admit_wait_for(const Event& event);

 private:
  template <class Forbids>
  void admit(Forbids forbids, Error otherwise);

  void admit_wait_for(const Stream& stream, int otherwise);

  std::vector<StreamRef> streams_;
};

}  // namespace sim
