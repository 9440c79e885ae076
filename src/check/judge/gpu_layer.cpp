// Which layer of the MPI cannot take GPU buffers.
#include <fmt/core.h>

#include "check/judge/library.hpp"
#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "diagnose/ascii.hpp"
#include "diagnose/causes.hpp"
#include "launch/system/text.hpp"
#include "record/gpu_software.hpp"
#include "record/settings.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;
namespace cause = diagnose::cause;

struct Layer {
  std::string_view cause;
  Confidence confidence;
  std::string summary;
};

// "^a,b" is all but those. `gdr_copy` alone cannot find GPU memory.
bool omits(std::string_view list, std::string_view name) {
  const bool excludes = list.starts_with('^');
  const auto names = launch::split(list.substr(excludes ? 1 : 0), ",");
  const auto has = [&](std::string_view one) { return std::ranges::count(names, one) > 0; };
  const bool is_named = has(name) || has(std::string(name) + "_copy");
  return !list.empty() && (excludes ? is_named : !is_named && !has("all"));
}

class LayerJudge {
 public:
  explicit LayerJudge(const Checkup& checkup) : checkup_(checkup), variables_(checkup.survey.variables()) {}

  Layer judge() {
    const std::optional<bool> built = is_built_for_gpu(checkup_);
    const char* runtime = record::runtime_of(checkup_.vendor());
    if (lacks_cray_gtl(checkup_))
      return {cause::cray_gtl_missing, Confidence::certain,
              fmt::format("the program is not linked to Cray's GPU transport library (GTL) for {}", runtime)};
    if (built == false)
      return {cause::gpu_buffer_host_mpi, Confidence::certain,
              fmt::format("{} was built without GPU support for {}", checkup_.mpi_name, runtime)};
    if (const std::string off = switch_that_is_off(); !off.empty()) {
      return {cause::gpu_support_disabled, built ? Confidence::certain : Confidence::likely,
              fmt::format("the GPU support of {} is switched off: {}", checkup_.mpi_name, off)};
    }
    if (uses_ucx(checkup_) && omits(variables_["UCX_TLS"], software_.in_mpi))
      return {cause::ucx_no_gpu_transport, Confidence::certain,
              fmt::format("UCX_TLS={} leaves out UCX's {} transports", variables_["UCX_TLS"], runtime)};
    if (built && uses_ucx(checkup_) && !ucx_has_gpu_transport(checkup_))
      return {cause::ucx_no_gpu_transport, Confidence::likely,
              fmt::format("{} has GPU support, but the UCX under it has loaded no {} transport",
                          checkup_.mpi_name, runtime)};
    if (built)
      return {cause::gpu_buffer_host_mpi, Confidence::possible,
              checkup_.mpi_name + " was built with GPU support, but does not use it here"};
    return {cause::gpu_buffer_host_mpi, Confidence::likely,
            fmt::format("{} shows no GPU support for {}", checkup_.mpi_name, runtime)};
  }

 private:
  std::optional<bool> value_of(const char* name) { return record::parse_switch(variables_[name]); }

  static constexpr record::ByVendor<const char*> mvapich_switches{"MV2_USE_CUDA", "MV2_USE_ROCM",
                                                                  "MVP_ENABLE_GPU"};

  // Empty if none is.
  std::string switch_that_is_off() {
    const std::string& mpi = checkup_.setup.mpi;
    const auto unless_on = [&](const char* name) {
      return value_of(name) == true ? "" : fmt::format("{} is not 1", name);
    };
    if (mpi == "cray") return unless_on("MPICH_GPU_SUPPORT_ENABLED");
    if (mpi == "spectrum")
      return value_of("OMPI_MCA_pml_pami_enable_cuda") == true ? "" : "the launcher was not given -gpu";
    // From version 3 on, MVAPICH has no MV2_ variables, and also takes MPICH's.
    if (std::string_view version = checkup_.setup.version;
        mpi == "mvapich" && diagnose::take_number(version) >= 3)
      return value_of("MPIR_CVAR_ENABLE_GPU") == true ? "" : unless_on("MVP_ENABLE_GPU");
    if (mpi == "mvapich")
      return value_of("MVP_ENABLE_GPU") == true ? "" : unless_on(mvapich_switches[checkup_.vendor()]);
    if (mpi == "intel") return variables_["I_MPI_OFFLOAD"] == "2" ? "" : unless_on("I_MPI_OFFLOAD");
    if (mpi == "mpich") return value_of("MPIR_CVAR_ENABLE_GPU") == false ? "MPIR_CVAR_ENABLE_GPU is 0" : "";
    if (!checkup_.native.library.switched_on)
      return variables_["OMPI_MCA_opal_cuda_support"].empty() ? "a parameter file has opal_cuda_support = 0"
                                                              : "OMPI_MCA_opal_cuda_support is 0";
    const std::string& accelerator = variables_["OMPI_MCA_accelerator"];
    return omits(accelerator, software_.in_mpi) ? "OMPI_MCA_accelerator is " + accelerator : "";
  }

  const Checkup& checkup_;
  const record::GpuSoftware& software_ = record::gpu_software[checkup_.vendor()];
  std::map<std::string, std::string> variables_;
};

// The CPU can read managed memory, so that shows no GPU support.
bool takes_device_messages(const Table& table) {
  return std::ranges::any_of(table, [](const auto& entry) {
    const auto& [cell, outcome] = entry;
    return cell.memory == record::Memory::device && family_of(cell.operation) == record::Family::message &&
           outcome.result == Result::ok;
  });
}

}  // namespace

diagnose::Finding layer_at_fault(const Checkup& checkup, const std::vector<Cell>& failed) {
  const Layer layer = takes_device_messages(checkup.native.table) && !reads_gpu_with_cpu(checkup)
                          ? Layer{cause::gpu_unsupported_operation, Confidence::certain,
                                  checkup.mpi_name + " takes GPU buffers in some calls only"}
                          : LayerJudge(checkup).judge();
  diagnose::Finding finding{std::string(layer.cause),
                            layer.confidence,
                            fmt::format("{}; it fails {}", layer.summary, cells_text(failed)),
                            {},
                            failure_evidence(failed, checkup.native.table),
                            {}};
  if (checkup.native.library.claims_gpu())
    finding.evidence.push_back(
        observed(fmt::format("the library claims {} support", record::runtime_of(checkup.vendor()))));
  return finding;
}

}  // namespace mpimedic::check
