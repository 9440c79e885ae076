#include "check/search/remedies.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "launch/system/text.hpp"
#include "record/mpi_variables.hpp"

namespace mpimedic::check {
namespace {

// `needs` are signs that must all hold, where a|b is either. A change is NAME=VALUE, -NAME, limit:NAME,
// hint:NAME=VALUE, option:WORD or spectrum-gpu, @tmp is a writable directory and @gtl Cray's library for the
// GPU. A row may hold more changes than a setup needs, since the search drops those that it can. A row for
// the topic gpu is tried only on cells that just move data, unless it is also for gpu-code.
struct Row {
  std::string_view topics, needs, cause, changes;
};

constexpr std::array topic_names{"launch", "start", "messages", "one-sided", "files", "gpu"};
constexpr std::string_view any_use = "start messages one-sided";

// clang-format off
constexpr std::array rows{
    Row{"launch", "run-as-root", "run-as-root", "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"},
    Row{"launch", "not-enough-slots", "not-enough-slots", "option:--oversubscribe"},
    Row{"launch start files", "session-dir", "session-dir", "TMPDIR=/tmp"},
    Row{"launch start files", "session-dir", "session-dir", "TMPDIR=/var/tmp"},
    Row{"launch start", "session-dir", "session-dir", "TMPDIR=/dev/shm"},
    Row{"launch start messages files", "open-files-limit", "open-files-limit", "limit:nofile"},
    Row{any_use, "memlock-limit", "memlock-limit", "limit:memlock"},
    Row{any_use, "stack-overflow", "stack-overflow", "limit:stack"},
    Row{"start", "srun", "launcher-mismatch", "option:--mpi=pmix"},
    Row{"start", "srun", "launcher-mismatch", "option:--mpi=pmi2"},
    Row{"start", "srun cray", "launcher-mismatch", "option:--mpi=cray_shasta"},
    Row{"start", "cray cray-gtl-missing", "cray-gtl-missing", "LD_PRELOAD=@gtl"},

    Row{any_use, "shm-too-small openmpi4", "shm-too-small",
        "OMPI_MCA_btl_vader_backing_directory=@tmp OMPI_MCA_osc_rdma_backing_directory=@tmp UCX_POSIX_DIR=@tmp"},
    Row{any_use, "shm-too-small openmpi5", "shm-too-small",
        "OMPI_MCA_btl_sm_backing_directory=@tmp OMPI_MCA_osc_rdma_backing_directory=@tmp UCX_POSIX_DIR=@tmp"},
    Row{any_use, "shm-too-small intel", "shm-too-small", "I_MPI_SHM_FILE_PREFIX_4K=@tmp"},
    Row{any_use, "shm-too-small mpich", "shm-too-small",
        "MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS=1 MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE=4096 "
        "MPIR_CVAR_NOLOCAL=1 UCX_POSIX_DIR=@tmp"},

    Row{any_use, "cma-denied openmpi4|spectrum", "cma-denied", "OMPI_MCA_btl_vader_single_copy_mechanism=none"},
    Row{"one-sided", "cma-denied openmpi4", "cma-denied", "OMPI_MCA_osc=sm,pt2pt"},
    Row{any_use, "cma-denied openmpi5", "cma-denied", "OMPI_MCA_smsc=^cma"},
    Row{any_use, "cma-denied ucx", "cma-denied", "UCX_TLS=^cma"},
    Row{any_use, "cma-denied mpich", "cma-denied", "MPIR_CVAR_CH4_CMA_ENABLE=0 UCX_TLS=^cma"},
    Row{any_use, "cma-denied intel", "cma-denied", "I_MPI_SHM_CMA=0 FI_SHM_DISABLE_CMA=1"},
    Row{any_use, "cma-denied mvapich", "cma-denied", "MV2_SMP_USE_CMA=0 MVP_CH4_CMA_ENABLE=0"},
    Row{any_use, "cma-denied cray", "cma-denied", "MPICH_SMP_SINGLE_COPY_MODE=NONE"},

    Row{"start messages", "openmpi several-nodes", "network-selection", "OMPI_MCA_btl_tcp_if_exclude=lo,docker0,virbr0"},
    Row{"start messages", "openmpi", "network-selection", "OMPI_MCA_pml=ob1 OMPI_MCA_btl=^openib,ofi,uct"},
    Row{"start messages", "ucx", "network-selection", "UCX_TLS=self,sm,tcp"},
    Row{"start messages", "mpich|intel", "network-selection", "FI_PROVIDER=tcp"},
    Row{"one-sided", "openmpi", "", "OMPI_MCA_osc=^ucx"},
    Row{"one-sided", "openmpi4", "", "OMPI_MCA_osc=sm,pt2pt"},
    Row{"one-sided", "openmpi", "", "OMPI_MCA_osc=sm,ucx"},

    Row{"files", "openmpi", "mpiio-romio-bug", "OMPI_MCA_io=ompio"},
    Row{"files", "openmpi", "mpiio-sharedfp", "OMPI_MCA_io=ompio OMPI_MCA_sharedfp=sm"},
    Row{"files", "openmpi", "mpiio-sharedfp", "OMPI_MCA_io=ompio OMPI_MCA_sharedfp=lockedfile"},
    Row{"files", "openmpi", "mpiio-sharedfp", "OMPI_MCA_io=ompio OMPI_MCA_sharedfp=individual"},
    Row{"files", "openmpi", "file-locking", "OMPI_MCA_io=ompio OMPI_MCA_fs_ufs_lock_algorithm=1"},
    Row{"files", "openmpi", "session-dir", "TMPDIR=/dev/shm"},
    Row{"files", "openmpi|spectrum", "", "OMPI_MCA_io=^ompio"},
    Row{"files", "openmpi|spectrum", "file-locking", "OMPI_MCA_io=^ompio hint:romio_ds_write=disable"},
    Row{"files", "mpich|intel|mvapich|cray", "file-locking", "hint:romio_ds_write=disable"},
    Row{"files", "mpich|intel|mvapich|cray", "mpiio-romio-bug", "ROMIO_FSTYPE_FORCE=ufs:"},
    Row{"files", "mpich|intel|mvapich|cray", "mpiio-romio-bug", "hint:romio_cb_write=disable"},

    Row{"gpu gpu-code", "openmpi gpu-off", "gpu-support-disabled", "OMPI_MCA_opal_cuda_support=1 -OMPI_MCA_accelerator"},
    Row{"gpu gpu-code", "openmpi gpu-on", "gpu-support-disabled", "-OMPI_MCA_accelerator"},
    Row{"gpu", "ucx gpu-built", "ucx-no-gpu-transport", "-UCX_TLS"},
    Row{"gpu", "openmpi ucx gpu-built gpu:nvidia", "gpu-support-disabled", "OMPI_MCA_opal_cuda_support=1 -UCX_TLS"},
    Row{"gpu", "openmpi ucx gpu-built gpu:nvidia", "ucx-no-gpu-transport", "OMPI_MCA_opal_cuda_support=1 OMPI_MCA_pml=ob1 OMPI_MCA_osc=^ucx"},
    Row{"gpu", "openmpi5 ucx gpu-built gpu:amd|gpu:intel", "ucx-no-gpu-transport", "OMPI_MCA_pml=ob1 OMPI_MCA_osc=^ucx"},
    Row{"gpu", "openmpi gpu:amd|gpu:intel", "gpu-support-disabled", "OMPI_MCA_pml=ucx OMPI_MCA_osc=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any"},
    Row{"gpu gpu-code", "openmpi gpu-on", "gpu-support-disabled", "-OMPI_MCA_btl -OMPI_MCA_coll"},
    Row{"gpu", "mpich gpu-built", "gpu-support-disabled", "MPIR_CVAR_ENABLE_GPU=1"},
    Row{"gpu", "intel gpu:nvidia", "gpu-support-disabled", "I_MPI_OFFLOAD=1 I_MPI_OFFLOAD_MODE=cuda"},
    Row{"gpu", "intel gpu:intel", "gpu-support-disabled", "I_MPI_OFFLOAD=1 -I_MPI_OFFLOAD_MODE"},
    Row{"gpu", "mvapich gpu:nvidia", "gpu-support-disabled", "MV2_USE_CUDA=1 MVP_ENABLE_GPU=1"},
    Row{"gpu", "mvapich gpu:amd", "gpu-support-disabled", "MV2_USE_ROCM=1 MVP_ENABLE_GPU=1"},
    Row{"gpu", "mvapich gpu:intel", "gpu-support-disabled", "MVP_ENABLE_GPU=1"},
    Row{"gpu", "cray", "gpu-support-disabled", "MPICH_GPU_SUPPORT_ENABLED=1"},
    Row{"gpu", "cray cray-gtl-missing", "cray-gtl-missing", "MPICH_GPU_SUPPORT_ENABLED=1 LD_PRELOAD=@gtl"},
    Row{"gpu", "spectrum spectrum-launcher gpu:nvidia", "gpu-support-disabled", "spectrum-gpu"},
    Row{"gpu", "ucx gpu-on", "ucx-no-gpu-transport", "UCX_MEMTYPE_CACHE=n"},
    Row{"gpu", "ucx gpu-on gpu:nvidia", "gpu-ipc-failure", "UCX_TLS=^cuda_ipc"},
    Row{"gpu", "ucx gpu-on gpu:amd", "gpu-ipc-failure", "UCX_TLS=^rocm_ipc"},
    Row{"gpu", "gpu-on gpu:amd", "gpu-ipc-failure", "HSA_ENABLE_IPC_MODE_LEGACY=0"},
    Row{"gpu", "gpu-on gpu:amd", "gpu-ipc-failure", "HSA_ENABLE_IPC_MODE_LEGACY=1"},
    Row{"gpu", "intel gpu-on gpu:intel", "gpu-ipc-failure", "I_MPI_OFFLOAD_IPC=0"},
    Row{"gpu", "mpich gpu-on gpu:intel", "gpu-ipc-failure", "MPIR_CVAR_CH4_IPC_ZE_SHAREABLE_HANDLE=pidfd"},
    Row{"gpu", "openmpi gpu-on gpu:nvidia", "gpu-ipc-failure", "OMPI_MCA_btl_smcuda_use_cuda_ipc=0"},
    Row{"gpu", "cray", "gpu-ipc-failure", "MPICH_GPU_IPC_ENABLED=0"},
    Row{"gpu", "ucx gpu-on several-nodes", "gpu-rdma-registration", "UCX_IB_GPU_DIRECT_RDMA=no"},
};
// clang-format on

bool all_hold(std::string_view needs, const Circumstances& circumstances) {
  return std::ranges::all_of(launch::split(needs, " "), [&](std::string_view choice) {
    return std::ranges::any_of(launch::split(choice, "|"),
                               [&](std::string_view sign) { return circumstances.signs.contains(sign); });
  });
}

Change change_in(std::string_view word, const Circumstances& circumstances) {
  const auto take = [&word](std::string_view start) {
    const bool found = word.starts_with(start);
    if (found) word.remove_prefix(start.size());
    return found;
  };
  if (word == "spectrum-gpu") return {Change::Kind::spectrum_gpu, ""};
  if (take("option:")) return {Change::Kind::launcher_option, "", std::string(word)};
  if (take("limit:")) return {Change::Kind::limit, std::string(word)};
  if (take("-")) return {Change::Kind::unset, std::string(word)};
  const Change::Kind kind = take("hint:") ? Change::Kind::romio_hint : Change::Kind::set;
  const auto [name, value] = record::assignment_in(word);
  if (value == "@gtl") return {kind, std::string(name), circumstances.cray_gtl};
  return {kind, std::string(name), value == "@tmp" ? circumstances.writable_directory : std::string(value)};
}

bool changes_nothing(const Change& change, const Circumstances& circumstances) {
  const auto now = circumstances.variables.find(change.name);
  if (now == circumstances.variables.end())
    return change.kind == Change::Kind::unset || change == Change{Change::Kind::set, "TMPDIR", "/tmp"};
  return change.kind == Change::Kind::set && now->second == change.value;
}

// Whatever it is that the user or a module has set wrongly.
Remedy without_settings(const Circumstances& circumstances) {
  Remedy remedy;
  for (const auto& [name, value] : circumstances.variables) {
    if (record::is_mpi_setting(name) || name.ends_with("_tmpdir_base") || name.starts_with("ROMIO_"))
      remedy.changes.push_back({Change::Kind::unset, name});
  }
  return remedy;
}

}  // namespace

// Packing and reducing are the MPI's own code, above any transport.
bool Remedy::can_help(const record::Cell& cell) const {
  using enum record::Operation;
  return !is_for_transport ||
         std::ranges::count(std::array{vector, allreduce, iallreduce, accumulate}, cell.operation) == 0;
}

std::vector<Remedy> remedies_for(Topic topic, const Circumstances& circumstances) {
  std::vector<Remedy> remedies;
  bool settings_tried = topic == Topic::gpu;
  const auto add = [&](Remedy remedy) {
    std::erase_if(remedy.changes,
                  [&](const Change& change) { return changes_nothing(change, circumstances); });
    if (!remedy.changes.empty() &&
        std::ranges::find(remedies, remedy.changes, &Remedy::changes) == remedies.end())
      remedies.push_back(std::move(remedy));
  };
  for (const Row& row : rows) {
    if (!launch::is_listed(topic_names.at(static_cast<std::size_t>(topic)), row.topics) ||
        !all_hold(row.needs, circumstances))
      continue;
    // Taking a bad setting away comes after the remedies for what is suspected, and before the guesses.
    if (!launch::is_listed(row.cause, row.needs) && !std::exchange(settings_tried, true))
      add(without_settings(circumstances));
    Remedy remedy{row.cause, {}, row.topics == "gpu"};
    for (const std::string_view word : launch::split(row.changes, " "))
      remedy.changes.push_back(change_in(word, circumstances));
    add(std::move(remedy));
  }
  if (!settings_tried) add(without_settings(circumstances));
  return remedies;
}

}  // namespace mpimedic::check
