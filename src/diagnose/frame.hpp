// One level of a call stack: of a live process, a dying one, or a backtrace in a log.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace mpimedic::diagnose {

// Whose code a frame runs. The system's is that of language runtimes, which only do as they are told.
enum class Owner : std::uint8_t { program, system, mpi, guard, gpu_driver, unknown };

// Any of its texts may be unknown, and is then empty.
struct Frame {
  std::string function{};
  std::string file{};  // the source file; a log may give the library instead
  std::uint32_t line = 0;
  std::string object{};      // the program or library that holds the code
  std::uint64_t offset = 0;  // the link-time address in that
  Owner owner = Owner::unknown;
  std::uint64_t stack_pointer = 0;   // 0 if unknown
  std::uint64_t return_address = 0;  // where its call will return to; 0 if unknown
  bool interrupted = false;          // by a signal, whose handler the frames before it belong to
  bool interpreted = false;          // Python's, and so no machine code

  // "solver.c:42 (exchange)", "memcpy (libc.so.6)" or "solver+0x11a9"
  std::string text() const;
  // The same, without the source file's directory.
  std::string short_text() const;
  // Such as the C++ library's headers, whose code is compiled into the program, and Python's packages.
  bool is_in_installed_source() const;
};

// A long name of C++ loses its parameters, and then its template arguments.
std::string short_name(std::string_view function);

// The innermost frame of the program, if possible one in its own source. Null if there is none.
const Frame* program_frame(std::span<const Frame> innermost_first);

// "PMPI_Isend", "pmpi_isend_" and "MPI_Isend_c" are all "MPI_Isend". Empty for other names.
std::string mpi_call_named(std::string_view function);

}  // namespace mpimedic::diagnose
