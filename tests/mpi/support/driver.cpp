#include "mpi/support/driver.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace mpimedic::test::driver {
namespace {

bool gpu_wanted = true;

std::vector<Runtime*> runtimes_named(const char* list) {
  const std::array known{&cuda(), &hip(), &level_zero()};
  std::vector<Runtime*> named;
  std::istringstream names(list == nullptr || *list == '\0' ? cuda().name() : list);
  for (std::string name; std::getline(names, name, ',');) {
    const auto* found = std::ranges::find(known, name, &Runtime::name);
    if (found == known.end()) throw std::runtime_error("'" + name + "' is no vendor");
    named.push_back(*found);
  }
  return named;
}

const std::vector<Runtime*>& runtimes() {
  static const auto& chosen = *new std::vector(runtimes_named(std::getenv("MPIMEDIC_TEST_VENDOR")));
  return chosen;
}

int vendor_count() { return static_cast<int>(runtimes().size()); }

Runtime& started_runtime_of(int device) {
  Runtime& its = *runtimes()[device % vendor_count()];
  its.start();
  return its;
}

std::uint64_t failures_injected() {
  return runtime().control<decltype(cudaSimFailuresInjected)>("FailuresInjected")();
}

}  // namespace

void do_without_gpu() { gpu_wanted = false; }
bool wanted() { return gpu_wanted; }

Runtime& runtime() { return *runtimes().front(); }

void start() { std::ranges::for_each(runtimes(), &Runtime::start); }

bool simulated() { return wanted() && runtime().simulated(); }

int device_count() {
  if (!wanted()) return 1;
  int of_each = INT_MAX;
  for (Runtime* each : runtimes()) of_each = std::min(of_each, each->device_count());
  return of_each * vendor_count();
}

void reset(int device) { started_runtime_of(device).reset(device / vendor_count()); }

OnDevice::OnDevice(int device) : runtime_(started_runtime_of(device)) {
  runtime_.push_device(device / vendor_count());
}

Allocation::Allocation(Memory memory, std::size_t bytes, int device)
    : memory_(memory),
      device_(device),
      start_(memory == Memory::host
                 ? new std::byte[bytes]
                 : static_cast<std::byte*>(OnDevice(device).runtime().allocate(memory, bytes))) {}

Allocation::~Allocation() {
  if (memory_ == Memory::host) {
    delete[] start_;
  } else {
    OnDevice(device_).runtime().release(memory_, start_);
  }
}

void copy(void* to, const void* from, std::size_t bytes, int device) {
  const OnDevice on_device(device);
  const Stream stream(on_device.runtime());
  on_device.runtime().start_copy(to, from, bytes, stream.handle());
  stream.wait();
}

Counters counters() {
  Counters now{};
  runtime().control<decltype(cudaSimGetCounters)>("GetCounters")(&now);
  return now;
}

std::uint64_t device_waits_of_this_thread() {
  return runtime().control<decltype(cudaSimDeviceWaitsOfThread)>("DeviceWaitsOfThread")();
}

void open_to_cpu(const void* address) {
  runtime().control<decltype(cudaSimSetCpuAccess)>("SetCpuAccess")(address, 1);
}

void observe_writes(CudaSimWriteObserver observer) {
  for (Runtime* each : runtimes()) {
    if (each->simulated()) each->control<decltype(cudaSimObserveWrites)>("ObserveWrites")(observer, nullptr);
  }
}

void end_failures() { runtime().control<decltype(cudaSimFail)>("Fail")(nullptr, 0, 0); }

InjectedFailure::InjectedFailure(const char* name, std::uint64_t nth, Fault fault, int code)
    : earlier_failures_(failures_injected()) {
  runtime().control<decltype(cudaSimFail)>(fault == Fault::lasting ? "FailFrom" : "Fail")(name, nth, code);
}

InjectedFailure::~InjectedFailure() { end_failures(); }

bool InjectedFailure::happened() const { return failures_injected() != earlier_failures_; }

}  // namespace mpimedic::test::driver
