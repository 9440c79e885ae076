#include "probe/library_facts.hpp"

#include <dlfcn.h>

#include <cstring>

#include "abi/gpu_claims.hpp"
#include "abi/loaded_libraries.hpp"
#include "record/gpu_software.hpp"

namespace mpimedic::probe {
namespace {

// The start of Open MPI's mca_base_component_t, which has been like this since 2.0.
struct Component {
  int version[3];
  char project[16];
  int project_version[3];
  char type[32];
  int type_version[3];
  char name[64];
};

template <class Value>
const Value* open_mpi_variable(const char* name) {
  return static_cast<const Value*>(dlsym(abi::find_library()->loaded, name));
}

}  // namespace

void describe_library(record::probe::Started& started, record::GpuVendor vendor) {
  started.claims = pmpi::claims_gpu(vendor);
  const std::string in_mpi(record::gpu_software[vendor].in_mpi);
  if (const bool* built = open_mpi_variable<bool>(("opal_built_with_" + in_mpi + "_support").c_str()))
    started.built = *built;
  if (const bool* on = open_mpi_variable<bool>(("opal_" + in_mpi + "_support").c_str()))
    started.switched_on = *on;
  const auto* pml = open_mpi_variable<Component>("mca_pml_base_selected_component");
  if (pml != nullptr && std::strcmp(pml->type, "pml") == 0) started.pml = pml->name;
  for (const std::string& path : abi::LoadedLibraries().transports()) started.loaded.emplace_back(path);
}

}  // namespace mpimedic::probe
