// Intel's GPUs through Level Zero, with a context for each device, as SYCL makes them.
#include <array>
#include <cstdint>
#include <cstdlib>

#include "mpi/support/gpu/runtime.hpp"

namespace mpimedic::test::driver {
namespace {

// Level Zero's descriptors, as far as these calls read them.
struct Descriptor {
  enum Type : std::uint32_t {
    context = 0xd,
    queue = 0xe,
    device_memory = 0x15,
    host_memory = 0x16,
    driver_types = 0x20021
  } type;
  const void* next = nullptr;
  std::array<std::uint32_t, 5> fields{};
};

class LevelZero final : public Runtime {
 public:
  LevelZero()
      : Runtime({"intel",
                 {"libze_loader.so.1"},
                 "zeSim",
                 {},
                 {{Role::copy, "zeCommandListAppendMemoryCopy"},
                  {Role::small_upload, "zeCommandListAppendMemoryCopy"},
                  {Role::wait, "zeEventHostSynchronize"},
                  {Role::poll, "zeEventQueryStatus"},
                  {Role::pin, "zexDriverImportExternalPointer"},
                  {Role::share, "zeMemGetIpcHandle"},
                  {Role::open_shared, "zeMemOpenIpcHandle"}},
                 4}) {}

  void initialise() override {
    if (!starts_drivers_directly_) call("zeInit", 0U);
    std::uint32_t count = 1;
    const Descriptor gpus{Descriptor::driver_types, nullptr, {1}};
    starts_drivers_directly_ ? call("zeInitDrivers", &count, &driver_, &gpus)
                             : call("zeDriverGet", &count, &driver_);
  }

  bool is_initialised() override {
    std::uint32_t count = 0;
    return attempt("zeDriverGet", &count, nullptr) == 0;
  }

  int current_device() override { return pushed_devices_.empty() ? 0 : pushed_devices_.back(); }
  void push_device(int device) override { pushed_devices_.push_back(device); }
  void pop_device() override { pushed_devices_.pop_back(); }
  void return_to_first_device() override {}

  void reset(int device) override {
    call("zeContextDestroy", contexts_.at(device));
    contexts_[device] = create_context();
  }

  void* allocate(Memory memory, std::size_t bytes) override {
    const Descriptor on_device{Descriptor::device_memory};
    const Descriptor on_host{Descriptor::host_memory};
    constexpr std::size_t any_alignment = 0;
    void* start = nullptr;
    if (memory == Memory::pinned) {
      call("zeMemAllocHost", context(), &on_host, bytes, any_alignment, &start);
    } else if (memory == Memory::managed) {
      call("zeMemAllocShared", context(), &on_device, &on_host, bytes, any_alignment, device(), &start);
    } else {
      call("zeMemAllocDevice", context(), &on_device, bytes, any_alignment, device(), &start);
    }
    return start;
  }

  void release(Memory /*memory*/, void* start) override { attempt("zeMemFree", context(), start); }

  void* create_stream() override {
    constexpr std::uint32_t synchronous = 1;
    const Descriptor queue{Descriptor::queue, nullptr, {0, 0, 0, synchronous}};
    void* list = nullptr;
    call("zeCommandListCreateImmediate", context(), device(), &queue, &list);
    return list;
  }

  void destroy_stream(void* stream) override { attempt("zeCommandListDestroy", stream); }

  void start_copy(void* to, const void* from, std::size_t bytes, void* stream) override {
    call("zeCommandListAppendMemoryCopy", stream, to, from, bytes, nullptr, 0U, nullptr);
  }

  // The lists are synchronous.
  void wait(void* /*stream*/) override {}

 private:
  int start_devices() override {
    std::uint32_t count = 0;
    call("zeDeviceGet", driver_, &count, nullptr);
    devices_.resize(count);
    call("zeDeviceGet", driver_, &count, devices_.data());
    while (contexts_.size() < count) contexts_.push_back(create_context());
    return static_cast<int>(count);
  }

  void* create_context() {
    const Descriptor descriptor{Descriptor::context};
    void* made = nullptr;
    call("zeContextCreate", driver_, &descriptor, &made);
    return made;
  }

  void* context() { return contexts_.at(current_device()); }
  void* device() { return devices_.at(current_device()); }

  // As programs for Level Zero 1.10 and later do.
  const bool starts_drivers_directly_ = std::getenv("MPIMEDIC_TEST_ZE_INIT_DRIVERS") != nullptr;
  void* driver_ = nullptr;
  std::vector<void*> devices_, contexts_;
  static inline thread_local std::vector<int> pushed_devices_;
};

}  // namespace

Runtime& level_zero() {
  static LevelZero& runtime = *new LevelZero;
  return runtime;
}

}  // namespace mpimedic::test::driver
