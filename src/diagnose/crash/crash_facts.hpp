// All that is known of a process at its fatal signal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/frame.hpp"
#include "diagnose/stack/memory.hpp"
#include "record/incident.hpp"

namespace mpimedic::diagnose {

// Addresses below this come from a null pointer.
inline constexpr std::uint64_t null_pages = 64 << 10;

// Intel's device memory lies at the top of the address space, where the CPU has none.
constexpr bool is_intel_device_address(std::uint64_t address) {
  // The last 2^40 are small negative numbers.
  return address >= 0xff00'0000'0000'0000 && address < 0xffff'ff00'0000'0000;
}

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
  std::vector<Frame> frames;  // innermost first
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
  std::uint64_t stack_pointer() const { return incident.registers.stack_pointer(); }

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
  const Frame* culprit() const;
  // The innermost frame of the program.
  const Frame* in_program() const;
  // Whether a function whose name starts like this is among the frames up to the program's.
  bool passes_through(std::string_view function) const;
  // The MPI function that the culprit works for. Empty if it is not MPI's or the guard's code.
  std::string mpi_call() const;
};

}  // namespace mpimedic::diagnose
