// AMD's GPUs through HIP. The guard itself calls HSA, which lies beneath.
#include <cstdint>

#include "mpi/support/gpu/runtime.hpp"

namespace mpimedic::test::driver {
namespace {

class Hip final : public Runtime {
 public:
  Hip()
      : Runtime({"amd",
                 {"libamdhip64.so.6", "libamdhip64.so.7", "libamdhip64.so.5"},
                 "hipSim",
                 {Capability::current_device, Capability::default_stream, Capability::mapped_memory,
                  Capability::free_memory_query},
                 {{Role::copy, "hsa_amd_memory_async_copy"},
                  {Role::small_upload, "hsa_amd_memory_async_copy"},
                  {Role::wait, "hsa_signal_wait_scacquire"},
                  {Role::poll, "hsa_signal_load_scacquire"},
                  {Role::pin, "hsa_amd_memory_lock"},
                  {Role::share, "hsa_amd_ipc_memory_create"},
                  {Role::open_shared, "hsa_amd_ipc_memory_attach"}},
                 4}) {}

  void initialise() override { call("hipInit", 0U); }

  // Any call of HIP's would start it.
  bool is_initialised() override {
    constexpr int version_major = 0;
    std::uint16_t version = 0;
    return attempt("hsa_system_get_info", version_major, &version) == 0;
  }

  int current_device() override {
    int device = -1;
    call("hipGetDevice", &device);
    return device;
  }

  void push_device(int device) override {
    earlier_devices_.push_back(current_device());
    call("hipSetDevice", device);
  }

  void pop_device() override {
    attempt("hipSetDevice", earlier_devices_.back());
    earlier_devices_.pop_back();
  }

  void return_to_first_device() override { call("hipSetDevice", 0); }

  void reset(int device) override {
    push_device(device);
    call("hipDeviceReset");
    pop_device();
  }

  void* allocate(Memory memory, std::size_t bytes) override {
    constexpr unsigned attach_global = 1;
    void* start = nullptr;
    if (memory == Memory::pinned) {
      call("hipHostMalloc", &start, bytes, 0U);
    } else if (memory == Memory::managed) {
      call("hipMallocManaged", &start, bytes, attach_global);
    } else if (memory == Memory::pool) {
      void* stream = create_stream();
      call("hipMallocAsync", &start, bytes, stream);
      wait(stream);
      destroy_stream(stream);
    } else {
      call("hipMalloc", &start, bytes);
    }
    return start;
  }

  void release(Memory memory, void* start) override {
    attempt(memory == Memory::pinned ? "hipHostFree" : "hipFree", start);
  }

  std::size_t free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    call("hipMemGetInfo", &free, &total);
    return free;
  }

  void* create_stream() override {
    constexpr unsigned non_blocking = 1;
    void* stream = nullptr;
    call("hipStreamCreateWithFlags", &stream, non_blocking);
    return stream;
  }

  void destroy_stream(void* stream) override { attempt("hipStreamDestroy", stream); }

  void start_copy(void* to, const void* from, std::size_t bytes, void* stream) override {
    constexpr int any_direction = 4;
    call("hipMemcpyAsync", to, from, bytes, any_direction, stream);
  }

  void wait(void* stream) override { call("hipStreamSynchronize", stream); }

  void start_memset(void* start, unsigned char value, std::size_t bytes) override {
    call("hipMemset", start, int{value}, bytes);
  }

  void wait_for_device() override { call("hipDeviceSynchronize"); }

 private:
  int start_devices() override {
    int count = 0;
    call("hipGetDeviceCount", &count);
    call("hipSetDevice", 0);
    return count;
  }

  static inline thread_local std::vector<int> earlier_devices_;
};

}  // namespace

Runtime& hip() {
  static Hip& runtime = *new Hip;
  return runtime;
}

}  // namespace mpimedic::test::driver
