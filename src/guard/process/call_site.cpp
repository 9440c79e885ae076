#include "guard/process/call_site.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "record/text.hpp"

namespace mpimedic::guard {
namespace {

const link_map* object_at(std::uintptr_t address) {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(address), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return object;
}

// libmpi, libmpich, libmpifort, libmpi_mpifh and libmpimedic all start alike.
bool belongs_to_mpi(const link_map& object) {
  const std::string_view name = record::file_name(object.l_name);
  return name.starts_with("libmpi") || name.starts_with("libopen_mpi") || name.starts_with("mca_");
}

// The first line that a command prints.
Line output_of(const std::array<const char*, 5>& command, int input = -1) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  if (input >= 0) posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  pid_t child = 0;
  // Without the rest of the environment, which preloads the guard and profilers.
  std::array<char*, 2> environment{};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with("LD_LIBRARY_PATH=")) environment[0] = *entry;
  }
  const bool started = posix_spawn(&child, command[0], &actions, nullptr,
                                   const_cast<char* const*>(command.data()), environment.data()) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::array<char, 512> text{};
  if (started) {
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): only on the way to an MPI error
    TEMP_FAILURE_RETRY(read(ends[0], text.data(), text.size() - 1));
  }
  close(ends[0]);
  if (started) {
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  }
  return Line("%.*s", static_cast<int>(std::strcspn(text.data(), "\n")), text.data());
}

}  // namespace

Line command_path() {
  const std::string_view guard = object_at(reinterpret_cast<std::uintptr_t>(&command_path))->l_name;
  return Line("%.*s../bin/mpimedic", static_cast<int>(guard.size() - record::file_name(guard).size()),
              guard.data());
}

CallSite CallSite::returning_to(std::uintptr_t return_address) {
  CallSite site;
  site.address_ = return_address - 1;
  return site;
}

bool CallSite::inside_mpi() const {
  const link_map* object = object_at(address_);
  return object != nullptr && belongs_to_mpi(*object);
}

CallSite CallSite::here() {
  CallSite site;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* result) {
        const std::uintptr_t inside_call = _Unwind_GetIP(frame) - 1;
        const link_map* object = object_at(inside_call);
        if (object != nullptr && belongs_to_mpi(*object)) return _URC_NO_REASON;
        *static_cast<std::uintptr_t*>(result) = inside_call;
        return _URC_NORMAL_STOP;
      },
      &site.address_);
  return site;
}

bool CallSite::first_time(const void* what, int detail) const {
  static constinit std::array<std::atomic<std::uintptr_t>, 64> seen{};
  return first_time_in(seen, what, detail);
}

bool CallSite::first_time_in(std::span<std::atomic<std::uintptr_t>> seen, const void* what,
                             int detail) const {
  const std::uintptr_t key = (address_ * 31 + static_cast<std::uintptr_t>(detail)) * 0x9e3779b97f4a7c15 ^
                             reinterpret_cast<std::uintptr_t>(what);
  for (auto& slot : seen) {
    std::uintptr_t earlier = 0;
    if (slot.compare_exchange_strong(earlier, key)) return true;
    if (earlier == key) return false;
  }
  return false;
}

Line CallSite::describe() const {
  const link_map* object = object_at(address_);
  if (object == nullptr) return {};
  const bool executable = *object->l_name == '\0';
  const Line path = executable ? Line("/proc/%d/exe", getpid()) : Line("%s", object->l_name);
  const Line address("%#lx", address_ - object->l_addr);
  const Line place = output_of({command_path().c_str(), "locate", path.c_str(), address.c_str(), nullptr});
  if (*place.c_str() != '\0') return Line(" at %s", place.c_str());
  return Line(" at %s+%s", executable ? program_invocation_name : path.c_str(), address.c_str());
}

Line CallSite::describe_in_this_thread() const {
  // A child may read its parent's memory through this, also where it may not trace it.
  const int memory =
      dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr ? open("/proc/self/mem", O_RDONLY | O_CLOEXEC) : -1;
  if (memory < 0) return describe();
  const Line frames =
      output_of({command_path().c_str(), "locate-in-python", Line("%d", getpid()).c_str(),
                 Line("%lx", reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))).c_str(), nullptr},
                memory);
  close(memory);
  if (*frames.c_str() == '\0') return describe();
  const link_map* object = object_at(address_);
  const bool is_binding =
      object == nullptr || record::starts_with_any(record::file_name(object->l_name), {"MPI.", "libffi"});
  return is_binding ? Line(" at %s", frames.c_str()) : Line("%s <- %s", describe().c_str(), frames.c_str());
}

Line CallSite::file_and_address() const {
  const link_map* object = object_at(address_);
  if (object == nullptr) return {};
  std::array<char, PATH_MAX> path{};
  if (realpath(*object->l_name == '\0' ? "/proc/self/exe" : object->l_name, path.data()) == nullptr)
    return {};
  return Line("%s+%#lx", path.data(), address_ - object->l_addr);
}

void prepare_unwinder() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_NORMAL_STOP; }, nullptr);
}

}  // namespace mpimedic::guard
