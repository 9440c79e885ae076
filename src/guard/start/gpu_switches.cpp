#include "guard/start/start.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "abi/pmpi.hpp"
#include "guard/process/output.hpp"
#include "guard/start/system.hpp"
#include "record/format.hpp"
#include "record/gpu_software.hpp"
#include "record/settings.hpp"

namespace mpimedic::guard::start {
namespace {

bool node_has_gpu() { return record::count_files("/dev/{nvidiactl,dxg,dri/renderD*}") > 0; }

void withdraw(const char* variable, const char* reason) {
  if (environment_value(variable).empty()) return;
  unsetenv(variable);
  write_note(Line("%s was left off, since %s", variable, reason));
}

}  // namespace

void withdraw_fatal_gpu_switches() {
  if (environment_value(record::variable::try_gpu_switches).empty()) return;
  const abi::Library* library = abi::find_library();
  if (library == nullptr) return;
  const auto* has_cuda = static_cast<const bool*>(dlsym(library->loaded, "opal_built_with_cuda_support"));
  if (has_cuda != nullptr && !*has_cuda)
    withdraw("OMPI_MCA_opal_cuda_support", "this Open MPI was built without CUDA");
  const record::GpuVendors on_node = record::vendors_on_node();
  const bool has_only_amd = on_node == record::GpuVendor::amd;
  if (dlsym(library->loaded, "I_MPI_Check_image_status") != nullptr && (has_only_amd || !node_has_gpu()))
    withdraw("I_MPI_OFFLOAD", "the node has no GPU for Intel MPI to use");
  // MVAPICH2 is built for one of the two.
  if (library->abi == nullptr || !contains(pmpi::library_version(), "MVAPICH")) return;
  if (has_only_amd) withdraw("MV2_USE_CUDA", "the node has only AMD's GPUs");
  if (!on_node.empty() && !on_node.has_any(record::GpuVendor::amd))
    withdraw("MV2_USE_ROCM", "the node's GPUs are not AMD's");
}

}  // namespace mpimedic::guard::start
