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

// Addresses below this come from a null pointer.
inline constexpr std::uint64_t null_pages = 64 << 10;

// Intel's device memory lies at the top of the address space, where the CPU has none.
constexpr bool is_intel_device_address(std::uint64_t address) {
  // The last 2^40 are small negative numbers.
  return address >= 0xff00'0000'0000'0000 && address < 0xffff'ff00'0000'0000;
}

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
  // Of the address: the driver's word for it, or "?".
  std::string memory_kind = "host";
  record::GpuVendors memory_vendor;  // of a kind that is on a GPU

  const Mapping* mapping_at(std::uint64_t address) const;
  // The path of a mapped file whose name starts like this.
  std::optional<std::string> library(std::string_view prefix) const;
  std::uint64_t stack_pointer() const { return incident.registers.values.at(incident.registers.stack_index); }

  // Those whose driver the guard could ask.
  record::GpuVendors loaded_gpus() const;
  // Those that the crash is about, or else that the process has used.
  record::GpuVendors gpus() const;

  // x86 gives no address for one that no mapping can have.
  bool lacks_address() const;
  // Where the access may have gone: the fault's address, or else those in the registers that could be of
  // Intel's device memory.
  std::vector<std::uint64_t> suspect_addresses() const;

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
