// What tests use of CUDA alone: its contexts and kernels.
#pragma once

#include <chrono>

namespace mpimedic::test::driver {

void* current_context();
void* primary_context(int device);

// A kernel in the current context that runs until it is released, or gives up after `patience`. The
// constructor and the destructor wait for the whole device, so two cannot overlap.
class RunningKernel {
 public:
  // Returns once the kernel runs. A null stream is the legacy default stream.
  explicit RunningKernel(void* stream = nullptr,
                         std::chrono::milliseconds patience = std::chrono::seconds(5));
  RunningKernel(const RunningKernel&) = delete;
  RunningKernel& operator=(const RunningKernel&) = delete;
  ~RunningKernel();

  // Ends the kernel and waits for its stream. False if it had given up, as it does when something waits for
  // it.
  bool release();

 private:
  struct Flags;

  void* stream_;
  void* module_ = nullptr;
  Flags* flags_ = nullptr;
};

}  // namespace mpimedic::test::driver
