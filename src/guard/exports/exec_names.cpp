// The names of the C library by which a process starts a program.
#include <alloca.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <span>

#include "guard/crash/next_in_libc.hpp"
#include "guard/process/call_site.hpp"
#include "guard/start/child_environment.hpp"
#include "guard/start/other_nodes.hpp"
#include "guard/start/shell_command.hpp"

namespace mpimedic::guard {
namespace {

using crash::NextInLibc;
using start::ProgramFile;
using Strings = char* const*;

using Execute = int(const char*, Strings);
using ExecuteWith = int(const char*, Strings, Strings);
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, Strings,
                  Strings);

constinit const NextInLibc<Execute> next_execv{"execv"}, next_execvp{"execvp"};
constinit const NextInLibc<ExecuteWith> next_execve{"execve"}, next_execvpe{"execvpe"};
// The older versions give a file of unknown format to the shell.
constinit const NextInLibc<Spawn> next_spawn{"posix_spawn", "GLIBC_2.15"},
    next_spawnp{"posix_spawnp", "GLIBC_2.15"};
constinit const NextInLibc<int(const char*)> next_system{"system"};
constinit const NextInLibc<FILE*(const char*, const char*)> next_popen{"popen"};

// A look-up after fork could wait for a lock that another thread held.
[[gnu::constructor]] void prepare_for_children() {
  next_execv.get(), next_execvp.get(), next_execve.get(), next_execvpe.get(), next_spawn.get(),
      next_spawnp.get();
  start::note_inherited_settings();
  start::have_launcher_forward_guard();
}

// For an environment that might not fit the stack. The child of vfork leaves its parent's thread this mapping
// when it starts the program, so that thread's next use removes it.
class MappedRoom {
 public:
  explicit MappedRoom(std::size_t bytes) {
    unmap();
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED) mapping = {static_cast<std::byte*>(pages), bytes};
  }
  MappedRoom(const MappedRoom&) = delete;
  MappedRoom& operator=(const MappedRoom&) = delete;
  ~MappedRoom() { unmap(); }

  // Null if there is no memory.
  void* get() const { return mapping.data(); }

 private:
  static void unmap() {
    if (!mapping.empty()) munmap(mapping.data(), mapping.size());
    mapping = {};
  }

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local std::span<std::byte> mapping;
};

// `start_program` gives an error's number, or -1 with errno.
template <class Start>
int with_child_environment(const ProgramFile& program, Strings environment, const Start& start_program) {
  constexpr std::size_t most_on_stack = 8 << 10;
  const start::ChildEnvironment child(program, environment);
  if (child.room() == 0) return start_program(environment);
  std::optional<MappedRoom> mapped;
  void* room = child.room() <= most_on_stack ? alloca(child.room()) : mapped.emplace(child.room()).get();
  if (room == nullptr) return start_program(environment);
  const int result = start_program(child.changed(room));
  // It may fit without the guard.
  return (result == -1 ? errno : result) == E2BIG ? start_program(environment) : result;
}

int execute_with(const ProgramFile& program, Strings words, Strings environment) {
  return with_child_environment(program, environment, [&](Strings entries) {
    return (program.is_on_path ? next_execvpe : next_execve).get()(program.name, words, entries);
  });
}

// By the same name where possible, for a library behind the guard that stands in for it too.
int execute(const ProgramFile& program, Strings words) {
  return with_child_environment(program, environ, [&](Strings entries) {
    if (entries == environ) return (program.is_on_path ? next_execvp : next_execv).get()(program.name, words);
    return (program.is_on_path ? next_execvpe : next_execve).get()(program.name, words, entries);
  });
}

// `rest` holds the other words and a null pointer, and then the environment if `has_environment`.
int execute_list(const ProgramFile& program, const char* first, std::va_list rest, bool has_environment) {
  std::va_list counted;
  va_copy(counted, rest);
  std::size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (std::size_t i = 1; i < count; ++i) words[i] = va_arg(rest, char*);
  return has_environment ? execute_with(program, words, va_arg(rest, Strings)) : execute(program, words);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
#define EXPORTED extern "C" [[gnu::visibility("default")]]

#define EXPORT_LIST_FORM(name, is_on_path, has_environment)                            \
  EXPORTED int name(const char* file, const char* first, ...) noexcept {               \
    std::va_list rest;                                                                 \
    va_start(rest, first);                                                             \
    const int result = execute_list({file, is_on_path}, first, rest, has_environment); \
    va_end(rest);                                                                      \
    return result;                                                                     \
  }

#define EXPORT_SPAWN(name, is_on_path, next)                                                   \
  EXPORTED int name(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions, \
                    const posix_spawnattr_t* attributes, Strings words, Strings environment) { \
    return with_child_environment({file, is_on_path}, environment, [&](Strings entries) {      \
      return (next).get()(child, file, actions, attributes, words, entries);                   \
    });                                                                                        \
  }

EXPORTED int execv(const char* file, Strings words) noexcept { return execute({file, false}, words); }
EXPORTED int execvp(const char* file, Strings words) noexcept { return execute({file, true}, words); }
EXPORTED int execve(const char* file, Strings words, Strings environment) noexcept {
  return execute_with({file, false}, words, environment);
}
EXPORTED int execvpe(const char* file, Strings words, Strings environment) noexcept {
  return execute_with({file, true}, words, environment);
}
EXPORT_LIST_FORM(execl, false, false)
EXPORT_LIST_FORM(execlp, true, false)
EXPORT_LIST_FORM(execle, false, true)
EXPORT_SPAWN(posix_spawn, false, next_spawn)
EXPORT_SPAWN(posix_spawnp, true, next_spawnp)

EXPORTED int system(const char* command) {
  // The thread may be cancelled in it.
  prepare_unwinder();
  const std::optional<std::string> changed = start::command_with_guard(command);
  return next_system.get()(changed ? changed->c_str() : command);
}
EXPORTED FILE* popen(const char* command, const char* mode) {
  const std::optional<std::string> changed = start::command_with_guard(command);
  return next_popen.get()(changed ? changed->c_str() : command, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// AddressSanitizer refuses to start behind the guard, and a script may have replaced ASAN_OPTIONS too.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's name
EXPORTED __attribute__((no_sanitize("address", "thread"))) const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

}  // namespace mpimedic::guard
