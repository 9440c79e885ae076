// The environment variables that can change how an MPI behaves.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>

namespace mpimedic::record {

namespace detail {

// A pattern that ends in * is a prefix.
inline bool matches_any(std::string_view name, std::initializer_list<std::string_view> patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [name](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
  });
}

}  // namespace detail

// Which of these exist tells the launcher and its protocol.
inline constexpr std::array launcher_signs{
    "PMI_FD",      "PMI_PORT",           "PMIX_RANK",      "OMPI_COMM_WORLD_RANK", "SLURM_STEP_NUM_TASKS",
    "PALS_RANKID", "JSM_NAMESPACE_RANK", "FLUX_TASK_RANK", "ALPS_APP_PE"};

// What a launcher tells a rank of its job. These differ from launch to launch, or from rank to rank.
inline bool describes_the_job(std::string_view name) {
  return detail::matches_any(name, {"OMPI_MCA_orte_*",
                                    "OMPI_MCA_ess*",
                                    "OMPI_MCA_plm*",
                                    "OMPI_MCA_ras*",
                                    "OMPI_MCA_rmaps*",
                                    "OMPI_MCA_odls*",
                                    "OMPI_MCA_hwloc*",
                                    "OMPI_MCA_pmix",
                                    "OMPI_MCA_initial_wdir",
                                    "OMPI_MCA_num_procs",
                                    "OMPI_MCA_cpu_type",
                                    "OMPI_MCA_mpi_oversubscribe",
                                    "OMPI_MCA_mpi_yield_when_idle",
                                    "OMPI_MCA_shmem_RUNTIME_QUERY_hint",
                                    "OMPI_MCA_mca_base_env_list*",
                                    "I_MPI_HYDRA_*",
                                    "I_MPI_INFO_*",
                                    "I_MPI_PIN*",
                                    "I_MPI_JOB_*",
                                    "I_MPI_MPIRUN",
                                    "I_MPI_BASE_PATH",
                                    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
                                    "MPIR_CVAR_NEMESIS_ENABLE_CKPOINT",
                                    "MV2_COMM_WORLD_*",
                                    "MV2_NUM_NODES_IN_JOB",
                                    "MV2_NODE_ID",
                                    "PSM2_UUID",
                                    "PSM3_UUID",
                                    "FI_PSM2_UUID",
                                    "FI_PSM3_UUID",
                                    "FI_OPX_UUID"});
}

inline bool is_mpi_setting(std::string_view name) {
  return !describes_the_job(name) &&
         detail::matches_any(
             name, {"OMPI_MCA_*", "OPAL_*", "SMPI_*",  "PAMI_*", "MPICH_*",   "MPIR_*",           "I_MPI_*",
                    "MV2_*",      "MVP_*",  "YAKSA_*", "UCX_*",  "UCC_*",     "HCOLL_*",          "NCCL_*",
                    "FI_*",       "PSM2_*", "PSM3_*",  "PSP_*",  "GDRCOPY_*", "CRAY_ACCEL_TARGET"});
}

// No other part of the environment gets into a report. Some networks take their keys from variables.
inline bool is_reported(std::string_view name) {
  const auto is_in_name = [name](std::string_view word) { return name.find(word) != std::string_view::npos; };
  return (is_mpi_setting(name) || name == "OMP_NUM_THREADS") &&
         std::ranges::none_of(std::array{"KEY", "key", "TOKEN", "SECRET", "PASSWORD"}, is_in_name);
}

// Also those that choose libraries, GPUs and directories. `check` repeats what a wrapper script does to
// these.
inline bool shapes_a_rank(std::string_view name) {
  return is_mpi_setting(name) ||
         detail::matches_any(
             name, {"LD_LIBRARY_PATH", "LD_PRELOAD", "CUDA_*", "HIP_*", "HSA_*", "ROCR_*", "ZE_*", "ZES_*",
                    "ONEAPI_DEVICE_SELECTOR", "NEOReadDebugKeys", "EnableImplicitScaling", "ROMIO_*",
                    "HWLOC_*", "PMIX_MCA_*", "TMPDIR", "OMP_NUM_THREADS"});
}

}  // namespace mpimedic::record
