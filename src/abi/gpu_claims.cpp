#include "abi/gpu_claims.hpp"

#include "abi/loaded_libraries.hpp"
#include "record/system.hpp"

namespace mpimedic::pmpi {
namespace {

using record::GpuVendor;

constinit const abi::Function any_gpu_query("MPIX_GPU_query_support");
constinit const abi::Function rocm_query("MPIX_Query_rocm_support");
constinit const record::ByVendor<abi::Function> own_queries{abi::Function("MPIX_Query_cuda_support"),
                                                            abi::Function("MPIX_Query_hip_support"),
                                                            abi::Function("MPIX_Query_ze_support")};

// To MPICH 3.4 and Intel MPI, HIP's kind is a bad argument, and so fatal. Cray MPICH 8 takes it, but has no
// more of a name to show that than they have.
bool may_refuse_hip() { return !own_queries.amd && abi::constants().name == abi::mpich.name; }

bool cray_claims_rocm() {
  return record::environment_value("MPICH_GPU_SUPPORT_ENABLED") == "1" &&
         abi::LoadedLibraries().has_file_named("libmpi_gtl_hsa");
}

}  // namespace

// MPICH 3.4's MPIX_Query_cuda_support can abort, so its general query comes first.
bool claims_gpu(GpuVendor vendor) {
  if (vendor == GpuVendor::amd && rocm_query && rocm_query() != 0) return true;
  if (vendor == GpuVendor::amd && may_refuse_hip()) return cray_claims_rocm();
  int supported = 0;
  if (any_gpu_query)
    return any_gpu_query(gpu_query_kinds[vendor], &supported) == abi::success && supported != 0;
  return own_queries[vendor] && own_queries[vendor]() != 0;
}

}  // namespace mpimedic::pmpi
