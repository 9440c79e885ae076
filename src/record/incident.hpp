// What a dying process tells `mpimedic post-mortem`, over a packet socket that is that command's standard
// input.
//
// The signal handler sends one Incident, and then answers questions until the socket closes. So the process
// does nothing but system calls, and the command needs no permission to trace it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "record/gpu_vendor.hpp"

namespace mpimedic::record {

inline constexpr const char* post_mortem_command = "post-mortem";

using CallName = std::array<char, 48>;

// A buffer of the call in progress, or of a request.
struct MpiBuffer {
  std::uint64_t address = 0;
  std::uint64_t elements = 0;  // 0 if unknown
  CallName call{};             // empty for none
  CallName parameter{};
  bool of_request = false;
};

// In DWARF's numbering.
struct Registers {
#if defined(__x86_64__)
  static constexpr std::uint32_t stack_index = 7;
#elif defined(__aarch64__)
  static constexpr std::uint32_t stack_index = 31;
#else
  static constexpr std::uint32_t stack_index = 1;
#endif

  std::uint64_t stack_pointer() const { return values[stack_index]; }

  std::array<std::uint64_t, 32> values{};
  std::uint32_t count = 0;
  std::uint64_t program_counter = 0;
  std::uint64_t link = 0;  // POWER's link register
};

enum class Fate : std::uint8_t {
  fatal,
  open,      // the program's own handler is about to run
  survived,  // and it has returned
};

struct Incident {
  std::int32_t rank = -1;
  std::uint64_t launch = 0;  // 0 before MPI starts, and then the next is not known either
  bool is_child_of_rank = false;
  std::int32_t process = 0;
  std::int32_t thread = 0;
  std::int32_t signal = 0;
  std::int32_t code = 0;
  std::int32_t sender = 0;
  std::uint64_t address = 0;
  std::int64_t time_ns = 0;
  Registers registers;
  // Of a thread other than the first, if the guard saw it start.
  std::uint64_t stack_top = 0;
  std::uint64_t stack_size = 0;

  CallName call{};   // the MPI call in progress
  MpiBuffer buffer;  // the one that starts nearest below the address

  Fate fate = Fate::fatal;
  GpuVendors claimed_gpus;  // by MPI
  GpuVendors passed_gpus;   // whose memory went to MPI, though the CPU cannot read it
  GpuVendors used_gpus;
  bool cannot_stage = false;  // a self-test has failed
};

inline constexpr std::size_t page_bytes = 4096;

struct Question {
  enum class Kind : std::uint64_t {
    page,         // answered by `page_bytes` bytes, or by one if they cannot be read
    memory_kind,  // answered by "host", "KIND VENDOR" or "?". This calls the GPU drivers, and may never
                  // return
  };

  Kind kind;
  std::uint64_t address;
};

}  // namespace mpimedic::record
