// All that is known of a process at its fatal signal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/source_location.hpp"
#include "record/incident.hpp"

namespace mpimedic::diagnose {

// Whose code a file holds. The system's is that of language runtimes, which only do as they are told.
enum class Owner : std::uint8_t { program, system, mpi, guard, gpu_driver, unknown };

Owner owner_of(std::string_view path);

struct StackFrame {
  std::string file;  // empty outside any
  std::uint64_t offset = 0;
  std::uint64_t stack_pointer = 0;  // 0 if unknown
  bool interrupted = false;         // by a signal, whose handler the frames before it belong to
  SourcePlace place;

  Owner owner() const { return owner_of(file); }
  // "solver.c:42 (exchange)", "memcpy (libc.so.6)" or "solver+0x11a9"
  std::string text() const;
};

struct Mapping {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::string permissions;  // "rw-p"
  std::uint64_t offset = 0;
  std::string path;

  bool holds(std::uint64_t address) const { return address >= begin && address < end; }
};

// The file that is mapped at the faulting address.
struct MappedFile {
  std::optional<std::uint64_t> size;  // unknown once it has been deleted
  bool in_memory = false;             // on a tmpfs
  std::uint64_t capacity = 0;         // of its file system; 0 if unknown
  std::uint64_t available = 0;
};

struct CrashFacts {
  record::Incident incident;
  std::string executable;
  std::vector<StackFrame> frames;  // innermost first
  std::vector<Mapping> mappings;
  std::optional<std::uint64_t> stack_limit;  // none if unlimited
  std::optional<MappedFile> mapped_file;
  std::vector<std::uint8_t> instruction;  // the bytes at the program counter
  std::string memory_kind = "host";       // of the address: the driver's word for it, or "?"

  const Mapping* mapping_at(std::uint64_t address) const;
  // The path of a mapped file whose name starts like this.
  std::optional<std::string> library(std::string_view prefix) const;
  std::uint64_t stack_pointer() const { return incident.registers.values.at(incident.registers.stack_index); }

  // The innermost frame that is not the system's, which is the one to blame.
  const StackFrame* culprit() const;
  // The innermost frame of the program.
  const StackFrame* in_program() const;
  // Whether a function whose name starts like this is among the frames up to the program's.
  bool passes_through(std::string_view function) const;
  // The MPI function that the culprit works for. Empty if it is not MPI's or the guard's code.
  std::string mpi_call() const;
};

}  // namespace mpimedic::diagnose
