#include "device/rocm/hip.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

#include "record/threads.hpp"

namespace mpimedic::device::rocm::hip {
namespace {

// Makes calls for threads whose last error must be kept. It stays, since HIP makes a stream for each thread.
class Proxy {
 public:
  // Null if it cannot start.
  static Proxy* instance() {
    static Proxy* const proxy = [] {
      auto* made = new Proxy;
      const std::optional<pthread_t> thread = record::start_thread(serve, made);
      if (thread) pthread_detach(*thread);
      return thread ? made : (delete made, nullptr);
    }();
    return proxy;
  }

  void run(const std::function<void()>& job) {
    const std::lock_guard one_caller(caller_mutex_);
    std::unique_lock lock(mutex_);
    job_ = &job;
    changed_.notify_all();
    changed_.wait(lock, [&] { return job_ == nullptr; });
  }

 private:
  [[noreturn]] static void* serve(void* proxy) {
    pthread_setname_np(pthread_self(), "mpimedic-hip");
    Proxy& self = *static_cast<Proxy*>(proxy);
    for (std::unique_lock lock(self.mutex_);; self.changed_.notify_all()) {
      self.changed_.wait(lock, [&] { return self.job_ != nullptr; });
      (*std::exchange(self.job_, nullptr))();
    }
  }

  std::mutex caller_mutex_, mutex_;
  std::condition_variable changed_;
  const std::function<void()>* job_ = nullptr;
};

// Gives `work` the thread's current device, or the last one seen if an error keeps us from asking. It may
// choose another device, and breaks no graph capture.
template <class Work>
void leaving_no_trace(const Work& work) {
  static constinit thread_local int last_seen = 0;
  int& current = last_seen;
  const bool has_error = peek_at_last_error.try_call() != success;
  std::exception_ptr failure;
  const auto job = [&] {
    int own_device = 0;
    int capture_mode = capture_mode_relaxed;
    exchange_capture_mode.try_twice(&capture_mode);
    try {
      get_device(&own_device);
      if (!has_error) current = own_device;
      work(current);
    } catch (...) {
      failure = std::current_exception();
    }
    if (int now = 0; get_device.try_twice(&now) == success && now != own_device)
      set_device.try_twice(own_device);
    if (capture_mode != capture_mode_relaxed) exchange_capture_mode.try_twice(&capture_mode);
    take_last_error.try_call();
  };
  Proxy* proxy = has_error ? Proxy::instance() : nullptr;
  proxy != nullptr ? proxy->run(std::ref(job)) : job();
  if (failure) std::rethrow_exception(failure);
}

// hipSetDevice can also move the thread to that GPU's NUMA node.
void choose_device(int device) {
  int current = 0;
  get_device(&current);
  if (current != device) set_device(device);
}

// Nothing for memory that is not HIP's.
std::optional<int> device_of(std::uintptr_t address) {
  PointerAttributes attributes;
  const bool is_known =
      pointer_attributes.try_twice(&attributes, address) == success && attributes.device_pointer != nullptr;
  return is_known ? std::optional(attributes.device) : std::nullopt;
}

}  // namespace

const char* name_of_error(int code) { return error_name.try_call(code); }

// With its first queue on a GPU, HIP loads the kernels with which it copies. If in doubt, the data comes
// first.
bool is_in_use() {
  static constinit std::atomic<bool> was_seen{false};
  if (was_seen || !library.is_attached() || !hsa_is_running()) return was_seen;
  const auto has_queue = [](const Gpu& gpu) {
    return has_executable("__amd_rocclr_copyBuffer.kd", gpu.agent).value_or(true);
  };
  if (std::ranges::any_of(all_gpus(), has_queue)) was_seen = true;
  return was_seen;
}

DefaultStreams::~DefaultStreams() {
  if (markers_.empty()) return;
  try {
    leaving_no_trace([&](int /*current*/) {
      for (auto& [device, marker] : markers_) marker.destroy();
    });
  } catch (const Error&) {
    markers_.clear();
  }
}

// No marker is kept for longer than it must be, since nothing tells of a hipDeviceReset.
std::optional<bool> DefaultStreams::wait_for_writes_to(std::uintptr_t address) {
  const auto wait_on = [&](int device) {
    choose_device(device);
    DefaultStreamMarker<stream_calls>& marker = markers_[device];
    if (!marker.wait()) return false;
    marker.destroy();
    return true;
  };
  std::optional<bool> has_ended;
  leaving_no_trace([&](int current) {
    const std::optional<int> device = device_of(address);
    if (device) has_ended = wait_on(*device) && (current == *device || wait_on(current));
  });
  return has_ended;
}

bool wait_for_device(std::uintptr_t address) {
  int result = success;
  leaving_no_trace([&](int current) {
    choose_device(address != 0 ? device_of(address).value_or(current) : current);
    result = device_synchronize.try_twice();
  });
  if (result == capture_unsupported || result == capture_invalidated) return false;
  device_synchronize.check(result);
  return true;
}

std::optional<Mapping> mapping_around(std::uintptr_t address) {
  std::optional<Mapping> found;
  leaving_no_trace([&](int /*current*/) {
    const std::optional<int> device = device_of(address);
    if (!device) return;
    Mapping mapping;
    std::size_t bytes = 0;
    address_range(&mapping.range.begin, &bytes, address);
    mapping.range.end = mapping.range.begin + bytes;
    device_bus(mapping.bus.data(), mapping.bus.size() - 1, *device);
    if (mapping.range.holds(address, address + 1)) found = mapping;
  });
  return found;
}

bool is_on_current_device(std::uintptr_t address) {
  bool is = false;
  leaving_no_trace([&](int current) { is = device_of(address) == current; });
  return is;
}

}  // namespace mpimedic::device::rocm::hip
