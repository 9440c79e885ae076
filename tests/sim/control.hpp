// What the simulated libcuda.so.1 exports beside the driver API. A test finds these with dlsym; a real
// driver has none of them.
//
// The environment configures the simulator for programs that know nothing of it:
//   CUDA_SIM_DEVICES=N            the number of devices (default 1)
//   CUDA_SIM_FAIL=NAME[:N[:CODE]] the Nth call of NAME fails (default: every call), with CODE (default 999);
//                                 commas separate several
//   CUDA_SIM_STATS=1              print the counters to standard error at exit
//   CUDA_SIM_MEMORY_MIB=N         the size of each device (default 16384)
//   CUDA_SIM_EXPLAIN=1            print the reason for every error that a call returns
#pragma once

#include <cstdint>

// Every byte of fresh memory.
constexpr unsigned char kCudaSimPoison = 0xdb;

extern "C" {

struct CudaSimCounters {
  std::uint64_t calls;            // every driver call
  std::uint64_t pointer_queries;  // cuPointerGetAttribute and cuPointerGetAttributes
  std::uint64_t copies;           // copy calls of any shape
  std::uint64_t waits;            // stream, event and context synchronisations
  std::uint64_t bytes_to_host;    // from device, pool or managed memory
  std::uint64_t bytes_to_device;  // from host memory
  std::uint64_t bytes_on_device;
  std::uint64_t default_stream_copies;  // copies on a stream that the caller did not create
  std::uint64_t pinnings;               // cuMemHostAlloc and cuMemHostRegister
  std::uint64_t pinned_bytes;           // now
  std::uint64_t peak_pinned_bytes;
  std::uint64_t live_streams;
  std::uint64_t contexts_created;
};

void cudaSimGetCounters(CudaSimCounters* counters);

// Makes the nth next call of `name` (1 is the very next; 0 is every call) return `code`. The name has no _v2
// suffix, and "*" stands for any call. A null name ends all injection.
void cudaSimFail(const char* name, std::uint64_t nth, int code);

// The same, but every later such call fails too.
void cudaSimFailFrom(const char* name, std::uint64_t nth, int code);

// How many calls have been failed on purpose.
std::uint64_t cudaSimFailuresInjected();

// Opens the device or pool memory around this address to the CPU, or closes it again. Between the two, an MPI
// that has no GPU support behaves like one that has.
void cudaSimSetCpuAccess(const void* address, int allowed);

// Calls `observer` for every range of device, pool or managed memory that a copy writes, even with the
// bytes that it already held. Null ends it.
using CudaSimWriteObserver = void (*)(const void* address, std::uint64_t bytes, void* user);
void cudaSimObserveWrites(CudaSimWriteObserver observer, void* user);
}
