// The ids of the causes that are found in a live job. Their fixes are in rules/. The guard's own are in
// record/format.hpp.
#pragma once

#include <string_view>

namespace mpimedic::diagnose::cause {

inline constexpr std::string_view application_bug = "application-bug";
inline constexpr std::string_view deadlock = "deadlock";
inline constexpr std::string_view disk_full = "disk-full";
inline constexpr std::string_view gpu_buffer_host_mpi = "gpu-buffer-host-mpi";
inline constexpr std::string_view gpu_not_used = "gpu-not-used";
inline constexpr std::string_view gpu_support_disabled = "gpu-support-disabled";
inline constexpr std::string_view gpu_unsupported_operation = "gpu-unsupported-operation";
inline constexpr std::string_view hang = "hang";
inline constexpr std::string_view host_access_to_gpu_memory = "host-access-to-gpu-memory";
inline constexpr std::string_view illegal_instruction = "illegal-instruction";
inline constexpr std::string_view killed = "killed";
inline constexpr std::string_view mpi_internal_error = "mpi-internal-error";
inline constexpr std::string_view mpiio_romio_bug = "mpiio-romio-bug";
inline constexpr std::string_view out_of_memory = "out-of-memory";
inline constexpr std::string_view program_not_executable = "program-not-executable";
inline constexpr std::string_view program_not_found = "program-not-found";
inline constexpr std::string_view shm_too_small = "shm-too-small";
inline constexpr std::string_view stack_overflow = "stack-overflow";
inline constexpr std::string_view time_limit = "time-limit";
inline constexpr std::string_view ucx_no_gpu_transport = "ucx-no-gpu-transport";

}  // namespace mpimedic::diagnose::cause
