// The ids of the causes that are found in a live job. Their fixes are in rules/. The guard's own are in
// record/format.hpp.
#pragma once

#include <string_view>

namespace mpimedic::diagnose::cause {

inline constexpr std::string_view application_bug = "application-bug";
inline constexpr std::string_view check_regression = "check-regression";
inline constexpr std::string_view cma_denied = "cma-denied";
inline constexpr std::string_view collective_mismatch = "collective-mismatch";
inline constexpr std::string_view cpu_oversubscribed = "cpu-oversubscribed";
inline constexpr std::string_view cray_gtl_missing = "cray-gtl-missing";
inline constexpr std::string_view deadlock = "deadlock";
inline constexpr std::string_view disk_full = "disk-full";
inline constexpr std::string_view file_locking = "file-locking";
inline constexpr std::string_view gpu_binding = "gpu-binding";
inline constexpr std::string_view gpu_buffer_host_mpi = "gpu-buffer-host-mpi";
inline constexpr std::string_view gpu_driver_mismatch = "gpu-driver-mismatch";
inline constexpr std::string_view gpu_not_used = "gpu-not-used";
inline constexpr std::string_view gpu_support_disabled = "gpu-support-disabled";
inline constexpr std::string_view gpu_unsupported_operation = "gpu-unsupported-operation";
inline constexpr std::string_view hang = "hang";
inline constexpr std::string_view host_access_to_gpu_memory = "host-access-to-gpu-memory";
inline constexpr std::string_view illegal_instruction = "illegal-instruction";
inline constexpr std::string_view killed = "killed";
inline constexpr std::string_view load_imbalance = "load-imbalance";
inline constexpr std::string_view memlock_limit = "memlock-limit";
inline constexpr std::string_view memory_near_limit = "memory-near-limit";
inline constexpr std::string_view mpi_internal_error = "mpi-internal-error";
inline constexpr std::string_view mpi_setup_broken = "mpi-setup-broken";
inline constexpr std::string_view mpiio_romio_bug = "mpiio-romio-bug";
inline constexpr std::string_view mpiio_sharedfp = "mpiio-sharedfp";
inline constexpr std::string_view network_selection = "network-selection";
inline constexpr std::string_view open_files_limit = "open-files-limit";
inline constexpr std::string_view out_of_memory = "out-of-memory";
inline constexpr std::string_view program_gave_up = "program-gave-up";
inline constexpr std::string_view program_not_executable = "program-not-executable";
inline constexpr std::string_view program_not_found = "program-not-found";
inline constexpr std::string_view session_dir = "session-dir";
inline constexpr std::string_view shm_too_small = "shm-too-small";
inline constexpr std::string_view slow_staging = "slow-staging";
inline constexpr std::string_view slow_transport = "slow-transport";
inline constexpr std::string_view stack_overflow = "stack-overflow";
inline constexpr std::string_view time_limit = "time-limit";
inline constexpr std::string_view ucx_no_gpu_transport = "ucx-no-gpu-transport";

}  // namespace mpimedic::diagnose::cause
