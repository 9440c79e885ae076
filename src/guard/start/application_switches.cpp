#include "guard/start/application_switches.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include "abi/loaded_object.hpp"
#include "guard/process/output.hpp"
#include "record/settings.hpp"
#include "record/system.hpp"
#include "record/text.hpp"

namespace mpimedic::guard::start {
namespace {

struct ApplicationSwitch {
  const char* variable;
  const char* entry;
  record::GpuVendor vendor;
  std::atomic<bool> is_promised{false};
};

// Each speaks of one runtime. One that covers any GPU (Tpetra's, GROMACS's, QUDA's) would promise more than
// the guard serves, and an MPI library's own would change that library. MPI.jl asks libmpi itself, past any
// preload.
constinit std::array<ApplicationSwitch, 5> application_switches{{
    {"JULIA_MPI_HAS_CUDA", "JULIA_MPI_HAS_CUDA=true", record::GpuVendor::nvidia},
    {"JULIA_MPI_HAS_ROCM", "JULIA_MPI_HAS_ROCM=true", record::GpuVendor::amd},
    {"JULIA_MPI_HAS_ONEAPI", "JULIA_MPI_HAS_ONEAPI=true", record::GpuVendor::intel},
    {"MPI4JAX_USE_CUDA_MPI", "MPI4JAX_USE_CUDA_MPI=1", record::GpuVendor::nvidia},
    {"MPI4JAX_USE_SYCL_MPI", "MPI4JAX_USE_SYCL_MPI=1", record::GpuVendor::intel},
}};

// Level Zero takes the memory of that back end for the host's. "!opencl:*" leaves it out.
bool sycl_uses_opencl() {
  bool uses = false;
  for (const char* variable : {"ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER"}) {
    record::for_each_piece(record::environment_value(variable), ";,", [&](std::string_view term) {
      uses = uses || (term.starts_with("opencl") && !term.ends_with(":cpu"));
    });
  }
  return uses;
}

// setenv may free the list that another thread is reading, so the old one stays.
bool add_to_environment(const char* entry) {
  std::size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  auto* entries = new (std::nothrow) char* [count + 2] {};
  if (entries == nullptr) return false;
  *std::copy_n(environ, count, entries) = const_cast<char*>(entry);
  __atomic_store_n(&environ, entries, __ATOMIC_RELEASE);
  return true;
}

template <class Function>
Function* function_in_any_object(const char* name) {
  void* address = nullptr;
  abi::visit_objects([&](const dl_phdr_info& info) {
    const abi::LoadedObject object(info);
    if (const Elf64_Sym* symbol = object.find(name)) address = object.address_of(*symbol);
    return address == nullptr;
  });
  return reinterpret_cast<Function*>(address);
}

int add_to_os_environ(void* /*unused*/) {
  auto* run = function_in_any_object<int(const char*, void*)>("PyRun_SimpleStringFlags");
  for (const ApplicationSwitch& one : application_switches) {
    if (run != nullptr && one.is_promised)
      run(Line("__import__('os').environ.setdefault(*'%s'.split('='))", one.entry).c_str(), nullptr);
  }
  return 0;
}

// Python has copied the environment long before it loads an MPI. A pending call needs no lock of Python's,
// and runs before the next statement of its main thread.
void tell_python() {
  auto* is_running = function_in_any_object<int()>("Py_IsInitialized");
  auto* add_call = function_in_any_object<int(int (*)(void*), void*)>("Py_AddPendingCall");
  if (is_running != nullptr && add_call != nullptr && is_running() != 0) add_call(add_to_os_environ, nullptr);
}

}  // namespace

// Not by `settings`, which must wait for the first MPI call.
bool mode_stages() {
  for (const char* variable : {record::variable::gpu_mode, record::variable::site_gpu_mode}) {
    if (const auto mode = record::parse_gpu_mode(record::environment_value(variable)))
      return record::stages(*mode);
  }
  return true;
}

bool may_promise(record::GpuVendor vendor) {
  return vendor != record::GpuVendor::intel || !sycl_uses_opencl();
}

void promise_gpu_support() {
  static constinit std::atomic<bool> decided{false};
  if (environ == nullptr || decided.exchange(true) || !mode_stages()) return;
  for (ApplicationSwitch& one : application_switches)
    one.is_promised =
        may_promise(one.vendor) && std::getenv(one.variable) == nullptr && add_to_environment(one.entry);
  tell_python();
}

bool is_own_promise(std::string_view entry) {
  return std::ranges::any_of(application_switches, [&](const ApplicationSwitch& one) {
    return one.is_promised && entry == one.entry;
  });
}

}  // namespace mpimedic::guard::start
