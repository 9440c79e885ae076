// What the simulated drivers export beside their vendors' calls. A test finds these with dlsym; a real driver
// has none of them. docs/simulator.md lists the environment variables, and what each vendor counts.
#pragma once

#include <cstdint>

// Every byte of fresh memory.
constexpr unsigned char kSimPoison = 0xdb, kCudaSimPoison = kSimPoison;

extern "C" {

// clang-format off
#define CUDA_SIM_COUNTERS(X) \
  X(calls)                 /* every driver call */ \
  X(pointer_queries)       /* cuPointerGetAttribute and cuPointerGetAttributes */ \
  X(copies)                /* copy calls of any shape */ \
  X(waits)                 /* stream, event and context synchronisations */ \
  X(bytes_to_host)         /* copied from any GPU memory, or stored by a kernel */ \
  X(bytes_to_device)       /* from host memory */ \
  X(bytes_on_device) \
  X(default_stream_copies) /* copies on a stream that the caller did not create */ \
  X(pinnings)              /* cuMemHostAlloc and cuMemHostRegister */ \
  X(pinned_bytes)          /* now */ \
  X(peak_pinned_bytes) \
  X(live_streams) \
  X(contexts_created) \
  X(copies_to_host) \
  X(copies_to_device) \
  X(copies_on_device) \
  X(allocations)           /* the next three, and the pinnings */ \
  X(device_allocations) \
  X(pool_allocations) \
  X(managed_allocations) \
  X(ipc_exports)           /* these three count the calls that succeeded */ \
  X(ipc_opens) \
  X(ipc_closes) \
  X(live_ipc_mappings) \
  X(modules_loaded) \
  X(kernel_launches) \
  X(device_waits)          /* calls that wait for the whole device, such as cuMemFree and cuCtxSynchronize */ \
  X(compute_engine_uses)   /* kernels, memsets, copies within the GPU, and small flat copies to it */ \
  X(context_switches)      /* those that followed another process's; needs CUDA_SIM_JOB_FILE */
// clang-format on

struct SimCounters {
#define CUDA_SIM_FIELD(name) std::uint64_t name;
  CUDA_SIM_COUNTERS(CUDA_SIM_FIELD)
#undef CUDA_SIM_FIELD
};

using CudaSimCounters = SimCounters;

void cudaSimGetCounters(CudaSimCounters* counters);

// How many of the `device_waits` the calling thread has made.
std::uint64_t cudaSimDeviceWaitsOfThread();

// Makes the nth next call of `name` (1 is the very next; 0 is every call) return `code`. The name has no _v2
// suffix, and "*" stands for any call. A null name ends all injection.
void cudaSimFail(const char* name, std::uint64_t nth, int code);

// The same, but every later such call fails too.
void cudaSimFailFrom(const char* name, std::uint64_t nth, int code);

// How many calls have been failed on purpose.
std::uint64_t cudaSimFailuresInjected();

// Opens the device, pool or mapped memory around this address to the CPU, or closes it again. Between the
// two, an MPI that has no GPU support behaves like one that has.
void cudaSimSetCpuAccess(const void* address, int allowed);

// From now on a copy to or from the host of more than `most_bytes`, and one within the GPU of more than 4
// KiB, move only their ends. Memsets of more than 4 KiB, and kernels that neither poll nor signal, do
// nothing. All are still checked and counted, and take their modelled time, which the simulator's own work
// would exceed. 0 ends this.
void cudaSimSkipData(std::uint64_t most_bytes);

// Calls `observer` for every range of device, pool or managed memory that a copy or a kernel writes,
// even with the bytes that it already held. Null ends it.
using SimWriteObserver = void (*)(const void* address, std::uint64_t bytes, void* user);
using CudaSimWriteObserver = SimWriteObserver;
void cudaSimObserveWrites(CudaSimWriteObserver observer, void* user);

// The other simulators have the same calls. HIP's serve HSA too, and are in both libraries' scopes.
#define SIM_DECLARE_CONTROL_CALLS(prefix)                           \
  decltype(cudaSimGetCounters) prefix##GetCounters;                 \
  decltype(cudaSimDeviceWaitsOfThread) prefix##DeviceWaitsOfThread; \
  decltype(cudaSimFail) prefix##Fail;                               \
  decltype(cudaSimFailFrom) prefix##FailFrom;                       \
  decltype(cudaSimFailuresInjected) prefix##FailuresInjected;       \
  decltype(cudaSimSetCpuAccess) prefix##SetCpuAccess;               \
  decltype(cudaSimSkipData) prefix##SkipData;                       \
  decltype(cudaSimObserveWrites) prefix##ObserveWrites;
SIM_DECLARE_CONTROL_CALLS(hipSim)
SIM_DECLARE_CONTROL_CALLS(zeSim)
#undef SIM_DECLARE_CONTROL_CALLS

// Whether any call has started HIP, and whether HIP has made a queue.
int hipSimHipStarted();
int hipSimHipHasQueue();
// Calls of hsa_init, HIP's among them, less those of hsa_shut_down. 0 while HSA does not run.
int hipSimHsaReferences();

// Whether zeInit or zeInitDrivers has been called.
int zeSimStarted();
// How often a fault has brought shared memory back to the host.
std::uint64_t zeSimMigrationsToHost();
}
