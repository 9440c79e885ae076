// The GPUs of a test, whoever makes them. MPIMEDIC_TEST_VENDOR chooses: nvidia, which is the default, amd or
// intel. With several, as in "amd,intel", their devices take turns: device 1 is then Intel's first. Whatever
// names no device goes to the first vendor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>

#include "mpi/support/gpu/cuda.hpp"
#include "mpi/support/gpu/mapped_memory.hpp"
#include "mpi/support/gpu/runtime.hpp"
#include "sim/control.hpp"

namespace mpimedic::test::driver {

// Without a GPU, every kind of memory is host memory and no runtime is loaded.
void do_without_gpu();
bool wanted();

Runtime& runtime();
inline bool has(Capability capability) { return runtime().has(capability); }

// Loads and initialises the runtimes once, and makes device 0 current in the thread that came first.
void start();
bool simulated();
int device_count();
// What cudaDeviceReset does: the device's memory, streams and events are gone.
void reset(int device);

// For the tests of one vendor's calls.
inline void* find(const char* name) { return runtime().find(name); }
inline void* require(const char* name) { return runtime().require(name); }

template <class... Arguments>
int attempt(const char* name, Arguments... arguments) {
  return runtime().attempt(name, arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  runtime().call(name, arguments...);
}

// Makes a device current for a scope.
class OnDevice {
 public:
  explicit OnDevice(int device);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { runtime_.pop_device(); }

  Runtime& runtime() const { return runtime_; }

 private:
  Runtime& runtime_;
};

// A stream of the current device that does not wait for the default stream.
class Stream {
 public:
  explicit Stream(Runtime& runtime = driver::runtime())
      : runtime_(runtime), handle_(runtime.create_stream()) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { runtime_.destroy_stream(handle_); }

  void* handle() const { return handle_; }
  void wait() const { runtime_.wait(handle_); }

 private:
  Runtime& runtime_;
  void* handle_;
};

// Memory that nothing has written yet, so the simulator backs only the pages that come to be used.
class Allocation {
 public:
  Allocation(Memory memory, std::size_t bytes, int device = 0);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  std::byte* data() const { return start_; }

 private:
  Memory memory_;
  int device_;
  std::byte* start_;
};

// Waits for this copy alone. Waiting for the device would also finish copies that the guard forgot.
void copy(void* to, const void* from, std::size_t bytes, int device);

// The rest needs the simulator.
using Counters = CudaSimCounters;
Counters counters();
// How many calls of this thread have waited for the whole device: cuMemFree, cuCtxSynchronize and the like.
std::uint64_t device_waits_of_this_thread();
// Any MPI can use device memory that is open to the CPU.
void open_to_cpu(const void* address);
// Does nothing on a real GPU.
void observe_writes(CudaSimWriteObserver observer);

enum class Fault { passing, lasting };

void end_failures();

// Makes the nth next such call fail, and if the fault is lasting all later ones, for a scope: see
// cudaSimFail.
class InjectedFailure {
 public:
  InjectedFailure(const char* name, std::uint64_t nth, Fault fault = Fault::lasting, int code = 999);
  InjectedFailure(Role role, std::uint64_t nth, Fault fault = Fault::lasting)
      : InjectedFailure(runtime().call_for(role), nth, fault) {}
  InjectedFailure(const InjectedFailure&) = delete;
  InjectedFailure& operator=(const InjectedFailure&) = delete;
  ~InjectedFailure();

  bool happened() const;

 private:
  std::uint64_t earlier_failures_;
};

// Makes the guard's next copy fail as often as it tries, for a scope.
class FailedCopy {
 public:
  FailedCopy() {
    for (int nth = 1; nth <= runtime().tries_of_a_copy(); ++nth)
      tries_.emplace_back(Role::copy, nth, Fault::passing);
  }

 private:
  std::list<InjectedFailure> tries_;
};

}  // namespace mpimedic::test::driver
