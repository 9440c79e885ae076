#include "abi/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <bit>
#include <climits>
#include <cstdio>
#include <cstring>
#include <new>
#include <utility>

#include "abi/loaded_libraries.hpp"
#include "abi/loaded_object.hpp"

namespace mpimedic::abi {
namespace {

// Each ABI has one of these names.
constexpr const char* sign_of_standard = "PMPI_Abi_get_version";
constexpr const char* sign_of_open_mpi = "ompi_mpi_comm_world";
constexpr const char* sign_of_mpich = "MPIR_Dup_fn";

constinit std::atomic<UndoRedirection> undo_redirection{nullptr};

// A failed look-up must not show in the program's next dlerror().
void* look_up(void* scope, const char* name) {
  void* address = dlsym(scope, name);
  if (address == nullptr) dlerror();
  const UndoRedirection undo = undo_redirection.load();
  return undo != nullptr ? undo(name, address) : address;
}

Dl_info object_of(const void* address) {
  Dl_info object{};
  dladdr(address, &object);
  return object;
}

bool is_ours(const void* address) {
  return object_of(address).dli_fbase == object_of(&detail::library).dli_fbase;
}

// The definition of `name` among all objects, also those in a local scope, where Python loads its modules.
void* search_every_object(const char* name) {
  struct Cursor {
    int skip;
    std::array<char, PATH_MAX> path;
  };
  // dlopen must not run inside dl_iterate_phdr, so each round fetches one path.
  const auto fetch = [](dl_phdr_info* object, std::size_t, void* data) {
    auto* cursor = static_cast<Cursor*>(data);
    if (cursor->skip-- > 0) return 0;
    std::snprintf(cursor->path.data(), cursor->path.size(), "%s", object->dlpi_name);
    return 1;
  };
  const char* own_path = object_of(&detail::library).dli_fname;
  for (int index = 1;; ++index) {
    Cursor cursor{index, {}};
    if (dl_iterate_phdr(fetch, &cursor) == 0) return nullptr;
    if (own_path != nullptr && std::strcmp(cursor.path.data(), own_path) == 0) continue;
    void* object = dlopen(cursor.path.data(), RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    void* address = look_up(object, name);
    dlclose(object);
    if (address != nullptr && !is_ours(address)) return address;
  }
}

// Profilers define MPI_Init too, so the PMPI name comes first. Only stub libraries lack it.
void* find_init_function() {
  for (const char* name : {"PMPI_Init", "MPI_Init"}) {
    if (void* address = look_up(RTLD_NEXT, name)) return address;
    if (void* address = search_every_object(name)) return address;
  }
  return nullptr;
}

// Sonames do not tell: Open MPI 1.10 had MPICH's.
const Abi* identify(void* loaded) {
  if (void* get_version = look_up(loaded, sign_of_standard)) {
    int major = 0;
    int minor = 0;
    reinterpret_cast<int (*)(int*, int*)>(get_version)(&major, &minor);
    if (major == 1) return &standard;
    if (major > 1) return nullptr;
  }
  if (look_up(loaded, sign_of_open_mpi) != nullptr) return &open_mpi;
  if (look_up(loaded, sign_of_mpich) != nullptr) return &mpich;
  return nullptr;
}

Predefined<Handle> resolve(const Predefined<HandleSource>& predefined, void* loaded) {
  constexpr std::size_t count = sizeof(Predefined<Handle>) / sizeof(Handle);
  const auto sources = std::bit_cast<std::array<HandleSource, count>>(predefined);
  std::array<Handle, count> handles{};
  for (std::size_t i = 0; i < count; ++i) {
    handles[i] = sources[i].value;
    if (sources[i].symbol == nullptr) continue;
    // An executable that names such an object holds the live copy; the library's own is then unused.
    void* object = look_up(RTLD_DEFAULT, sources[i].symbol);
    handles[i] = reinterpret_cast<Handle>(object != nullptr ? object : look_up(loaded, sources[i].symbol));
  }
  return std::bit_cast<Predefined<Handle>>(handles);
}

}  // namespace

// No lock: a constructor may call MPI while its thread holds the loader's.
const Library* detail::search() {
  void* init = find_init_function();
  return init != nullptr ? choose_library(object_of(init).dli_fname) : nullptr;
}

const Library* choose_library(const char* path) {
  auto* found = new (std::nothrow) Library;
  if (found == nullptr) return nullptr;
  found->path = path;
  found->loaded = dlopen(found->path, RTLD_LAZY | RTLD_NOLOAD);
  if (found->loaded != nullptr) {
    found->abi = identify(found->loaded);
    found->mark = look_up(found->loaded, mpi_mark);
  }
  if (found->abi != nullptr) found->handles = resolve(found->abi->handles, found->loaded);

  const Library* earlier = nullptr;
  if (detail::library.compare_exchange_strong(earlier, found)) return found;
  delete found;
  return earlier;
}

void* next_definition(const char* name) {
  if (void* address = look_up(RTLD_NEXT, name)) return address;
  const Library* library = find_library();
  return library != nullptr && library->loaded != nullptr ? look_up(library->loaded, name) : nullptr;
}

void set_undo_redirection(UndoRedirection undo) { undo_redirection.store(undo); }

bool has_known_abi(const LoadedObject& mpi) {
  return mpi.defines(sign_of_standard) || mpi.defines(sign_of_open_mpi) || mpi.defines(sign_of_mpich) ||
         starts_open_mpi(mpi);
}

const char* name_of_operation(Handle op) {
  const auto& known = predefined();
  for (const auto& [handle, name] : {std::pair{known.sum, "MPI_SUM"},
                                     {known.max, "MPI_MAX"},
                                     {known.min, "MPI_MIN"},
                                     {known.prod, "MPI_PROD"},
                                     {known.land, "MPI_LAND"},
                                     {known.band, "MPI_BAND"},
                                     {known.lor, "MPI_LOR"},
                                     {known.bor, "MPI_BOR"},
                                     {known.lxor, "MPI_LXOR"},
                                     {known.bxor, "MPI_BXOR"},
                                     {known.maxloc, "MPI_MAXLOC"},
                                     {known.minloc, "MPI_MINLOC"}}) {
    if (handle == op) return name;
  }
  return nullptr;
}

}  // namespace mpimedic::abi
