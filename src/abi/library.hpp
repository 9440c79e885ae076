// Finds the MPI library that the process has loaded, and tells which ABI it has.
#pragma once

#include <atomic>
#include <cstddef>

#include "abi/abi.hpp"

namespace mpimedic::abi {

class LoadedObject;

// Every MPI defines this. The guard does not, nor do profilers, though some have PMPI_Init.
inline constexpr const char* mpi_mark = "PMPI_Comm_rank";

struct Library {
  void* loaded = nullptr;    // its dlopen handle
  const Abi* abi = nullptr;  // null if it is none of the three
  Predefined<Handle> handles{};
  const char* path = "";
  const void* mark = nullptr;  // the address of its `mpi_mark`
};

namespace detail {
inline constinit std::atomic<const Library*> library{nullptr};
const Library* search();
}  // namespace detail

// Null until `find_library` has found one.
inline const Library* library_if_found() { return detail::library.load(std::memory_order_acquire); }

// Null while no MPI is loaded; interpreters load theirs late. The first one found stays.
inline const Library* find_library() {
  const Library* library = library_if_found();
  return library != nullptr ? library : detail::search();
}

// For a program that has loaded the library itself, and keeps `path`. The first one stays here too.
const Library* choose_library(const char* path);

// The definition of `name` that the program would reach without us: a profiler's, or the library's.
void* next_definition(const char* name);

// The guard points the library's symbols at itself. From then on, each look-up here passes what it has found
// through `undo`, which gives the library's own function for such an address.
using UndoRedirection = void* (*)(const char* name, void* found);
void set_undo_redirection(UndoRedirection undo);

// By its symbols alone, for an MPI that cannot be called yet.
bool has_known_abi(const LoadedObject& mpi);

// The rest needs a library of a known ABI.

inline const Abi& constants() { return *library_if_found()->abi; }
inline const Predefined<Handle>& predefined() { return library_if_found()->handles; }

// Null for one that the program has made.
const char* name_of_operation(Handle op);

inline bool is_known() {
  const Library* library = find_library();
  return library != nullptr && library->abi != nullptr;
}

inline Handle to_handle(Word argument) {
  return constants().handle_size == sizeof(int) ? static_cast<int>(argument) : argument;
}

inline Handle load_handle(const void* array, std::size_t index = 0) {
  if (constants().handle_size == sizeof(int)) return static_cast<const int*>(array)[index];
  return static_cast<const Handle*>(array)[index];
}

inline void store_handle(void* array, std::size_t index, Handle handle) {
  if (constants().handle_size == sizeof(int)) {
    static_cast<int*>(array)[index] = static_cast<int>(handle);
  } else {
    static_cast<Handle*>(array)[index] = handle;
  }
}

}  // namespace mpimedic::abi
