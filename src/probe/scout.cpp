// The library that `check` preloads into the user's program. It stops the program as soon as its MPI is
// known, and tells the step what the process has loaded and where it stands.
#include <alloca.h>
#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "abi/abi.hpp"
#include "probe/channel.hpp"
#include "probe/place.hpp"
#include "record/built_in_mpi.hpp"
#include "record/probe_protocol.hpp"
#include "record/text.hpp"

namespace mpimedic::probe {
namespace {

using Execute = int (*)(const char*, char* const*, char* const*);

// From the time of loading.
constinit const char* own_path = "";
constinit std::array<char, 128> socket_entry{};
constinit Execute next_execve = nullptr, next_execvpe = nullptr;

const char* variable_value(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=')
      return *entry + name.size() + 1;
  }
  return nullptr;
}

void remember_the_way_here() {
  if (next_execve != nullptr) return;
  if (Dl_info own{}; dladdr(&own_path, &own) != 0) own_path = own.dli_fname;
  const char* name = variable_value(record::probe::scout_socket_variable);
  std::snprintf(socket_entry.data(), socket_entry.size(), "%s=%s", record::probe::scout_socket_variable,
                name != nullptr ? name : "");
  next_execvpe = reinterpret_cast<Execute>(dlsym(RTLD_NEXT, "execvpe"));
  next_execve = reinterpret_cast<Execute>(dlsym(RTLD_NEXT, "execve"));
}

// The program never goes on from here, whether or not the step can be reached.
[[noreturn]] void say_and_stop(const record::Message& message) {
  remember_the_way_here();
  const sockaddr_un address = record::probe::socket_address(std::strchr(socket_entry.data(), '=') + 1);
  const int step = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (step < 0 || connect(step, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) _exit(1);
  const Channel channel(step);
  channel.say(message);
  channel.wait_for_the_end();
}

[[noreturn]] void report_and_stop(bool thread_multiple) {
  record::probe::Place place = describe_place(abi::LoadedLibraries());
  place.threads = thread_multiple;
  say_and_stop(place);
}

void stop_if_mpi_is_built_in(const char* file, const char* name) {
  if (record::has_mpi_built_in(file))
    say_and_stop(record::probe::Missed{.detail = record::built_in_mpi_text(name)});
}

// A program that is linked to an MPI need not run at all. What a script starts must get as far as MPI_Init,
// since it may be a tool that only shares the libraries.
__attribute__((constructor)) void stop_before_main() {
  remember_the_way_here();
  const char* child = variable_value(record::probe::scout_child_variable);
  if (child != nullptr && child == std::to_string(getpid()) &&
      !abi::LoadedLibraries().implementations().empty())
    report_and_stop(false);
  if (std::array<char, PATH_MAX> own{}; readlink("/proc/self/exe", own.data(), own.size() - 1) > 0)
    stop_if_mpi_is_built_in(own.data(), program_invocation_name);
}

bool is_part_of_mpi(const void* address) {
  Dl_info object{};
  if (dladdr(address, &object) == 0) return false;
  const std::string_view name = record::file_name(object.dli_fname);
  if (name.starts_with("libmpimedic")) return false;
  return name.starts_with("libmpi") || name.starts_with("libpmi") || name.starts_with("libopen-") ||
         name.starts_with("libopen_mpi");
}

// Scripts often replace LD_PRELOAD, and the program would then do all its work. This runs after vfork, so it
// takes no memory but the stack.
template <class Call>
int with_scout(char* const* environment, Call execute) {
  constexpr std::string_view preload = "LD_PRELOAD=";
  std::size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  auto** entries = static_cast<const char**>(alloca((count + 3) * sizeof(char*)));
  const char** end = entries;
  const char* others = "";
  for (std::size_t i = 0; i < count; ++i) {
    const bool is_list = std::string_view(environment[i]).starts_with(preload);
    if (is_list) others = environment[i] + preload.size();
    if (!is_list && std::strcmp(environment[i], socket_entry.data()) != 0) *end++ = environment[i];
  }
  const bool present = std::strstr(others, own_path) != nullptr;
  const std::size_t room = preload.size() + std::strlen(own_path) + std::strlen(others) + 2;
  auto* list = static_cast<char*>(alloca(room));
  std::snprintf(list, room, "%s%s%s%s", preload.data(), present ? "" : own_path, present ? "" : ":", others);
  *end++ = list;
  *end++ = socket_entry.data();
  *end = nullptr;
  return execute(const_cast<char* const*>(entries));
}

}  // namespace
}  // namespace mpimedic::probe

using mpimedic::probe::report_and_stop;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
#pragma GCC visibility push(default)
extern "C" {

// No ABI has a lower level with the number that another has for MPI_THREAD_MULTIPLE.
int MPI_Init_thread(int* /*argc*/, char*** /*argv*/, int required, int* /*provided*/) {
  report_and_stop(required == mpimedic::abi::mpich.thread_multiple ||
                  required == mpimedic::abi::standard.thread_multiple);
}
int MPI_Init() { report_and_stop(false); }
int MPI_Session_init() { report_and_stop(false); }

// Fortran bindings call these.
[[gnu::alias("MPI_Init_thread")]] int PMPI_Init_thread(int*, char***, int, int*);
[[gnu::alias("MPI_Init")]] int PMPI_Init();
[[gnu::alias("MPI_Session_init")]] int PMPI_Session_init();

// Shells call the first of these, and `env` the second.
int execve(const char* file, char* const* words, char* const* environment) noexcept {
  using namespace mpimedic::probe;
  remember_the_way_here();
  // A wholly static program loads no scout.
  stop_if_mpi_is_built_in(file, file);
  return with_scout(environment, [=](char* const* changed) { return next_execve(file, words, changed); });
}
int execvp(const char* file, char* const* words) noexcept {
  using namespace mpimedic::probe;
  remember_the_way_here();
  if (std::strchr(file, '/') != nullptr) stop_if_mpi_is_built_in(file, file);
  return with_scout(environ, [=](char* const* changed) { return next_execvpe(file, words, changed); });
}

// A program that looks MPI_Init up in the library itself, as Python's ctypes does, gets past the names above.
// Its MPI is caught as it asks for the launcher.
char* getenv(const char* name) noexcept {
  const std::string_view wanted = name;
  const bool for_launcher = wanted == "PMI_FD" || wanted == "PMI_PORT" || wanted == "PMIX_NAMESPACE";
  if (for_launcher && mpimedic::probe::is_part_of_mpi(__builtin_return_address(0))) report_and_stop(false);
  return const_cast<char*>(mpimedic::probe::variable_value(wanted));
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
