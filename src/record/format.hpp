// The lines that a rank writes to standard error. The guard writes them and `mpimedic run` reads them.
//
// Under `run`, which gives every job a random id:
//     mpimedic@ID EVENT rank=N KEY=VALUE ... | TEXT
// On its own the guard writes only what a person needs:
//     mpimedic: rank N: TEXT
//
// A line is one write of at most `max_line` bytes. Values hold no spaces, and TEXT holds no control
// characters and does not repeat the rank, so that equal texts fold. Readers skip unknown events and keys.
#pragma once

#include <cstddef>
#include <string_view>

namespace mpimedic::record {

inline constexpr std::string_view marker = "mpimedic@";
inline constexpr std::string_view text_separator = " | ";
inline constexpr std::size_t max_line = 2048;

namespace event {
// MPI has started. Keys: size (0 if unknown), abi, claims_gpu (0 or 1). TEXT names the library.
inline constexpr std::string_view attach = "attach";
// Something that the user should know, and that is no error.
inline constexpr std::string_view note = "note";
// A GPU buffer is about to reach MPI, for the first time with this call and kind. Keys: call, memory.
inline constexpr std::string_view native = "native";
// The guard is about to fail a call with an MPI error. Keys: cause, call.
inline constexpr std::string_view error = "error";
// Once per process that called MPI or used a GPU, as it ends. Keys: mpi, gpu (0 or 1: it did so),
// driver (0 or 1: CUDA was initialised), staged_calls, staged_bytes, native_calls.
inline constexpr std::string_view summary = "summary";
}  // namespace event

namespace cause {
inline constexpr std::string_view strict = "gpu-buffer-strict";
inline constexpr std::string_view unsupported = "guard-unsupported-call";
inline constexpr std::string_view driver = "gpu-driver-error";
inline constexpr std::string_view no_memory = "guard-out-of-memory";
inline constexpr std::string_view usage = "mpi-usage-error";
}  // namespace cause

}  // namespace mpimedic::record
