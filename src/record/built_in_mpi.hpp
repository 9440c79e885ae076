// A program with its MPI linked in statically. Nothing can stop it at MPI_Init, so `check` must not start it.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "record/text.hpp"

namespace mpimedic::record {

// The names of an MPI's internals show in its error messages, also in a stripped program. Safe after vfork.
inline bool has_mpi_built_in(const char* path) {
  // Ours hold those names too.
  if (file_name(path).starts_with("mpimedic")) return false;
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  struct stat status {};
  const auto size = static_cast<std::size_t>(fstat(file, &status) == 0 ? status.st_size : 0);
  void* bytes = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (bytes == MAP_FAILED) return false;
  const auto has = [&](std::string_view text, std::size_t within) {
    return memmem(bytes, std::min(size, within), text.data(), text.size()) != nullptr;
  };
  // The libraries that a program needs are named near its start, which saves reading the rest.
  const bool found = has("\177ELF", 4) && !has("libmpi", 256 << 10) &&
                     (has("MPIR_Init_thread", size) || has("ompi_mpi_init: ", size));
  munmap(bytes, size);
  return found;
}

inline std::string built_in_mpi_text(std::string_view program) {
  return '\'' + std::string(program) + "' has its MPI linked in statically, where `check` cannot load it";
}

}  // namespace mpimedic::record
