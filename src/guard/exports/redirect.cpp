// Leads to the guard those look-ups that start behind it: dlsym on the MPI library's handle, and the
// references of a library loaded with RTLD_DEEPBIND. For that, the library's own symbols get the wrappers'
// addresses.
#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <optional>

#include "guard/exports/export_list.hpp"
#include "guard/exports/libc_imports.hpp"
#include "guard/exports/visibility.hpp"
#include "guard/start/application_switches.hpp"

namespace mpimedic::guard {
namespace {

using abi::LoadedObject;

constinit bool has_had_mpi = false;
// Before that, the environment may not be known.
constinit bool is_constructed = false;

void* undo_redirection(const char* name, void* found) {
  const Export* entry = guard_object->contains(found) ? export_named(name) : nullptr;
  return entry != nullptr ? entry->original.load() : found;
}

int count_mpis() {
  int count = 0;
  abi::visit_objects([&](const dl_phdr_info& info) {
    if (is_mpi(LoadedObject(info))) ++count;
    return true;
  });
  return count;
}

// Whether the guard's calls end in `library`, or are sure to. Among several MPIs that were loaded late, that
// depends on their scopes.
bool guard_uses(const LoadedObject& library, bool came_with_program) {
  if (const abi::Library* chosen = abi::library_if_found())
    return chosen->abi != nullptr && library.contains(chosen->mark);
  return abi::has_known_abi(library) && (came_with_program || count_mpis() == 1);
}

void read_symbols(const LoadedObject& library) {
  for_each_export([&](Export& entry) {
    entry.intercepted = false;
    entry.symbol = library.find(entry.name);
    if (entry.symbol == nullptr) return;
    void* address = library.address_of(*entry.symbol);
    if (ELF64_ST_TYPE(entry.symbol->st_info) == STT_FUNC && library.contains(address)) {
      entry.original = address;
    } else if (!guard_object->contains(address)) {
      entry.symbol = nullptr;
    }
  });
  for_each_behind_guard([](const LoadedObject& object) {
    if (!is_mpi(object))
      for_each_export([&](Export& entry) { entry.intercepted |= object.defines(entry.name); });
  });
}

// Only a wrapper that forwards straight to the same function may take its place. So a profiler sees no call
// that it would not see without the guard, and the function that it looks up never leads back to it. MPI_X is
// as a rule another name of PMPI_X, and then gets that wrapper.
void* target_of(const Export& entry, const std::array<Export, 2>& pair) {
  for (const Export& way : pair) {
    if (way.symbol != nullptr && !way.intercepted && way.original == entry.original) return way.wrapper;
  }
  return entry.original;
}

// False where a security policy forbids it.
bool write_symbols(const LoadedObject& library) {
  Elf64_Sym* first = nullptr;
  Elf64_Sym* last = nullptr;
  for_each_export([&](Export& entry) {
    if (entry.symbol == nullptr || library.address_of(*entry.symbol) == entry.target) return;
    first = first == nullptr ? entry.symbol : std::min(first, entry.symbol);
    last = last == nullptr ? entry.symbol : std::max(last, entry.symbol);
  });
  if (first == nullptr) return true;
  return library.edit(first, last + 1, [&] {
    for_each_export([&](Export& entry) {
      if (entry.symbol != nullptr && library.address_of(*entry.symbol) != entry.target)
        library.set_address(*entry.symbol, entry.target);
    });
  });
}

// A plugin that brings the MPI with it has been bound by now, while the guard's names were hidden. With
// `to_own_names`, it gets those that have been shown since.
void rebind_references(const LoadedObject& library, bool to_own_names) {
  for_each_behind_guard([&](const LoadedObject& object) {
    rebind(object, library, [&](const Export& entry, const Elf64_Sym& /*symbol*/, void* bound) {
      if (entry.symbol == nullptr || bound != entry.original) return bound;
      const bool shown = to_own_names && entry.visible && !entry.always_visible;
      return entry.target == bound && shown ? entry.wrapper : entry.target;
    });
  });
}

// Works it all out afresh, since the MPI may have been unloaded, or a profiler added.
void redirect(bool at_start) {
  static constinit bool came_with_program = false;
  std::optional<LoadedObject> library;
  for_each_behind_guard([&](const LoadedObject& object) {
    if (!library && is_mpi(object)) library = object;
  });
  if (!library) return;
  has_had_mpi = true;
  came_with_program = came_with_program || at_start;
  abi::set_undo_redirection(undo_redirection);

  read_symbols(*library);
  const bool wanted = guard_uses(*library, came_with_program);
  for (auto& pair : exported) {
    for (Export& entry : pair) entry.target = wanted ? target_of(entry, pair) : entry.original.load();
  }
  const bool leads_here = write_symbols(*library);
  if (!came_with_program) show_names_not_redirected();
  rebind_references(*library, count_mpis() == 1);
  if (wanted && leads_here) start::promise_gpu_support();
}

// The loader appends, so the new objects are among the last `count`.
bool brings_mpi_names(std::uint64_t count) {
  std::uint64_t left = 0;
  abi::visit_objects([&](const dl_phdr_info&) { return ++left != 0; });
  bool found = false;
  abi::visit_objects([&](const dl_phdr_info& info) {
    if (left-- > count) return true;
    const LoadedObject object(info);
    found = is_mpi(object);
    if (has_had_mpi)
      for_each_export([&](const Export& entry) { found = found || object.defines(entry.name); });
    return !found;
  });
  return found;
}

void look_at_new_objects() {
  static constinit std::atomic<std::uint64_t> seen{0};
  const int saved_errno = errno;
  // For the loader's lock, which also guards this file's data.
  abi::visit_objects([](const dl_phdr_info& first) {
    const std::uint64_t before = seen.exchange(first.dlpi_adds);
    if (before == 0) {
      list_exports();
      hide_names_at_start();
    }
    if (guard_object && before != first.dlpi_adds && brings_mpi_names(first.dlpi_adds - before))
      redirect(before == 0);
    if (has_had_mpi && is_constructed) listen_to_imports(first.dlpi_adds - before);
    return false;
  });
  errno = saved_errno;
}

// Instrumented code cannot run before its sanitizer has started.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constinit bool can_run = false;
#else
constinit bool can_run = true;
#endif

// A program built with -pg may export a __gmon_start__ of its own.
[[gnu::constructor]] void redirect_at_load() {
  can_run = is_constructed = true;
  note_first_objects();
  look_at_new_objects();
}

}  // namespace

// glibc's start-up code in every shared library calls this name if anything defines it: after the loader has
// bound all that one dlopen brings, and before that library's constructors. Standing in for dlopen would not
// serve, since it searches by its caller's RUNPATH and namespace.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's name
extern "C" __attribute__((visibility("default"), no_sanitize("address", "thread"))) void __gmon_start__() {
  if (can_run) look_at_new_objects();
}

}  // namespace mpimedic::guard
