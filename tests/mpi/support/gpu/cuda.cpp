#include "mpi/support/gpu/cuda.hpp"

#include <algorithm>
#include <atomic>
#include <new>

#include "mpi/support/gpu/runtime.hpp"
#include "mpi/support/gpu/waiting_kernel.hpp"
#include "sim/cuda_types.hpp"

namespace mpimedic::test::driver {
namespace {

std::vector<void*> primary_contexts;

class Cuda final : public Runtime {
 public:
  Cuda()
      : Runtime({"nvidia",
                 {"libcuda.so.1"},
                 "cudaSim",
                 {Capability::kernels, Capability::contexts, Capability::current_device,
                  Capability::default_stream, Capability::pool_memory, Capability::mapped_memory,
                  Capability::free_memory_query, Capability::pageable_copies},
                 {{Role::copy, "cuMemcpyAsync"},
                  {Role::small_upload, "cuMemcpy2DAsync"},
                  {Role::wait, "cuStreamSynchronize"},
                  {Role::poll, "cuStreamQuery"},
                  {Role::pin, "cuMemHostRegister"},
                  {Role::share, "cuIpcGetMemHandle"},
                  {Role::open_shared, "cuIpcOpenMemHandle"}},
                 2}) {}

  void initialise() override { call("cuInit", 0U); }

  bool is_initialised() override {
    int count = 0;
    return attempt("cuDeviceGetCount", &count) != sim::CUDA_ERROR_NOT_INITIALIZED;
  }

  int current_device() override {
    void* context = current_context();
    if (context == nullptr) return -1;
    return static_cast<int>(std::ranges::find(primary_contexts, context) - primary_contexts.begin());
  }

  void push_device(int device) override { call("cuCtxPushCurrent_v2", primary_context(device)); }

  void pop_device() override {
    void* popped = nullptr;
    attempt("cuCtxPopCurrent_v2", &popped);
  }

  void return_to_first_device() override {
    while (current_device() > 0) pop_device();
  }

  void reset(int device) override {
    const bool was_current = primary_context(device) == current_context();
    call("cuDevicePrimaryCtxReset_v2", device);
    call("cuDevicePrimaryCtxRetain", &primary_contexts[device], device);
    if (was_current) call("cuCtxSetCurrent", primary_contexts[device]);
  }

  void* allocate(Memory memory, std::size_t bytes) override {
    void* start = nullptr;
    if (memory == Memory::pinned) {
      call("cuMemHostAlloc", &start, bytes, 0U);
    } else if (memory == Memory::managed) {
      call("cuMemAllocManaged", &start, bytes, sim::CU_MEM_ATTACH_GLOBAL);
    } else if (memory == Memory::pool) {
      void* stream = create_stream();
      call("cuMemAllocAsync", &start, bytes, stream);
      wait(stream);
      destroy_stream(stream);
    } else {
      call("cuMemAlloc_v2", &start, bytes);
    }
    return start;
  }

  void release(Memory memory, void* start) override {
    attempt(memory == Memory::pinned ? "cuMemFreeHost" : "cuMemFree_v2", start);
  }

  std::size_t free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    call("cuMemGetInfo_v2", &free, &total);
    return free;
  }

  void* create_stream() override {
    constexpr unsigned non_blocking = 1;
    void* stream = nullptr;
    call("cuStreamCreate", &stream, non_blocking);
    return stream;
  }

  void destroy_stream(void* stream) override { attempt("cuStreamDestroy_v2", stream); }

  void start_copy(void* to, const void* from, std::size_t bytes, void* stream) override {
    call("cuMemcpyAsync", to, from, bytes, stream);
  }

  void wait(void* stream) override { call("cuStreamSynchronize", stream); }

  void start_memset(void* start, unsigned char value, std::size_t bytes) override {
    call("cuMemsetD8_v2", start, value, bytes);
  }

  void wait_for_device() override { call("cuCtxSynchronize"); }

 private:
  int start_devices() override {
    int count = 0;
    call("cuDeviceGetCount", &count);
    primary_contexts.resize(count);
    for (int device = 0; device < count; ++device) {
      call("cuDevicePrimaryCtxRetain", &primary_contexts[device], device);
    }
    call("cuCtxSetCurrent", primary_contexts.at(0));
    return count;
  }
};

}  // namespace

Runtime& cuda() {
  static Cuda& runtime = *new Cuda;
  return runtime;
}

void* current_context() {
  void* context = nullptr;
  cuda().call("cuCtxGetCurrent", &context);
  return context;
}

void* primary_context(int device) {
  cuda().start();
  return primary_contexts.at(device);
}

struct RunningKernel::Flags {
  std::atomic<std::uint32_t> started, released, gave_up;
};

RunningKernel::RunningKernel(void* stream, std::chrono::milliseconds patience) : stream_(stream) {
  void* function = nullptr;
  void* pinned = nullptr;
  cuda().call("cuModuleLoadData", &module_, waiting_kernel);
  cuda().call("cuModuleGetFunction", &function, module_, "wait_for_host");
  cuda().call("cuMemHostAlloc", &pinned, sizeof(Flags), sim::kHostAllocDeviceMap);
  flags_ = new (pinned) Flags{};
  std::uint64_t nanoseconds = std::chrono::nanoseconds(patience).count();
  void* parameters[] = {&pinned, &nanoseconds};
  cuda().call("cuLaunchKernel", function, 1U, 1U, 1U, 1U, 1U, 1U, 0U, stream, &parameters[0], nullptr);
  while (flags_->started == 0) {
    const int result = cuda().attempt("cuStreamQuery", stream);
    if (result != sim::CUDA_ERROR_NOT_READY) check("cuStreamQuery", result);
  }
}

RunningKernel::~RunningKernel() {
  flags_->released = 1;
  cuda().attempt("cuStreamSynchronize", stream_);
  cuda().attempt("cuMemFreeHost", flags_);
  cuda().attempt("cuModuleUnload", module_);
}

bool RunningKernel::release() {
  flags_->released = 1;
  cuda().call("cuStreamSynchronize", stream_);
  return flags_->gave_up == 0;
}

}  // namespace mpimedic::test::driver
