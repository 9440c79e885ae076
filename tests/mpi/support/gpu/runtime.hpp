// One vendor's GPU software as a program uses it, real or simulated. Its library is loaded on first use.
#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace mpimedic::test {

enum class Memory { host, pinned, device, pool, managed };

namespace driver {

// What only some runtimes have, or only some of the guard's back ends. A test that needs one names it.
enum class Capability {
  kernels,         // the guard packs and reduces on the device, and a test can launch PTX
  contexts,        // a thread has a stack of them, and a reset of one unpins host memory
  current_device,  // the runtime keeps one for each thread
  default_stream,  // and calls on it return with their writes still in flight
  pool_memory,     // which IPC cannot share; without it, Memory::pool is much like device memory
  mapped_memory,
  free_memory_query,  // without it the guard has no spare buffers
  pageable_copies,    // without them the guard has a bounce buffer for each transfer in flight
};

// What the guard calls the runtime for.
enum class Role { any, copy, small_upload, wait, poll, pin, share, open_shared };

void check(const char* name, int result);

class Runtime {
 public:
  struct Description {
    const char* name;
    std::vector<const char*> libraries;  // the first that loads
    const char* control_prefix;          // of the simulator's control calls
    std::vector<Capability> capabilities;
    std::vector<std::pair<Role, const char*>> calls;
    int tries_of_a_copy;  // before the guard gives it up
  };

  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  const char* name() const { return description_.name; }
  bool has(Capability capability) const;
  const char* call_for(Role role) const;
  int tries_of_a_copy() const { return description_.tries_of_a_copy; }

  // Neither of these initialises the runtime. `find` gives null if there is no such function.
  void* find(const char* function);
  void* require(const char* function);

  // The arguments must have the widths that the runtime declares.
  template <class... Arguments>
  int attempt(const char* function, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(require(function))(arguments...);
  }

  template <class... Arguments>
  void call(const char* function, Arguments... arguments) {
    check(function, attempt(function, arguments...));
  }

  bool simulated() { return find(control_name("GetCounters").c_str()) != nullptr; }
  // One of the simulator's control calls, named without its prefix.
  template <class Function>
  Function* control(const char* suffix) {
    return reinterpret_cast<Function*>(require(control_name(suffix).c_str()));
  }

  // Initialises the runtime and no more, and tells whether anyone has.
  virtual void initialise() = 0;
  virtual bool is_initialised() = 0;
  // Sets up every device once, and makes the first current in the thread that came first.
  void start();
  int device_count();

  // The rest needs `start`. Where the runtime keeps no current device, this class does.
  // -1 if the thread has none.
  virtual int current_device() = 0;
  virtual void push_device(int device) = 0;
  virtual void pop_device() = 0;
  // After a fault that has kept the guard from doing so.
  virtual void return_to_first_device() = 0;
  // The device's memory and streams are gone.
  virtual void reset(int device) = 0;

  // These act on the current device.
  virtual void* allocate(Memory memory, std::size_t bytes) = 0;
  virtual void release(Memory memory, void* start) = 0;
  // A stream that does not wait for the default stream.
  virtual void* create_stream() = 0;
  virtual void destroy_stream(void* stream) = 0;
  // Null is the default stream.
  virtual void start_copy(void* to, const void* from, std::size_t bytes, void* stream) = 0;
  virtual void wait(void* stream) = 0;

  // Needs Capability::free_memory_query.
  virtual std::size_t free_bytes() { lacks("query for free memory"); }
  // These two need Capability::default_stream.
  virtual void start_memset(void* /*start*/, unsigned char /*value*/, std::size_t /*bytes*/) {
    lacks("default stream");
  }
  virtual void wait_for_device() { lacks("default stream"); }

 protected:
  explicit Runtime(Description description) : description_(std::move(description)) {}
  // Runtimes live as long as the process.
  ~Runtime() = default;

 private:
  // Gives the number of devices.
  virtual int start_devices() = 0;
  [[noreturn]] void lacks(const char* what) const;
  std::string control_name(const char* suffix) const;

  Description description_;
  std::once_flag loaded_, started_;
  void* library_ = nullptr;
  int device_count_ = 0;
};

Runtime& cuda();
Runtime& hip();
Runtime& level_zero();

}  // namespace driver
}  // namespace mpimedic::test
