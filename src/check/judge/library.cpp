#include "check/judge/library.hpp"

#include <fmt/ranges.h>

#include "launch/system/text.hpp"
#include "record/gpu_software.hpp"

namespace mpimedic::check {
namespace {

// The middle of each loaded library's name: "cma" for libuct_cma.so.0.
std::set<std::string> plugins(const Checkup& checkup, std::string_view start, std::string_view end) {
  std::set<std::string> names;
  for (const std::string& path : checkup.native.library.loaded) {
    const std::string_view name = launch::file_name(path);
    if (name.starts_with(start) && launch::contains(name, end))
      names.emplace(name.substr(start.size(), name.find(end) - start.size()));
  }
  return names;
}

// The rest of the line in the version text of MPICH or MVAPICH.
std::string_view version_field(std::string_view version, std::string_view label) {
  const std::size_t at = version.find(label);
  if (at == std::string_view::npos) return "";
  const std::string_view rest = version.substr(at + label.size(), version.find('\n', at) - at - label.size());
  return rest.substr(std::min(rest.find_first_not_of(" \t"), rest.size()));
}

}  // namespace

bool has_library(const Checkup& checkup, std::string_view start) {
  const auto is_it = [start](const std::string& path) { return launch::file_name(path).starts_with(start); };
  return std::ranges::any_of(checkup.native.library.loaded, is_it) ||
         (!checkup.survey.places.empty() && std::ranges::any_of(checkup.survey.first().library, is_it));
}

bool uses_ucx(const Checkup& checkup) {
  const std::string& pml = checkup.native.library.pml;
  return pml.empty() ? has_library(checkup, "libucp.") : pml == "ucx";
}

bool lacks_cray_gtl(const Checkup& checkup) {
  const std::string_view gtl = record::gpu_software[checkup.vendor()].cray_gtl;
  return checkup.setup.mpi == "cray" && !has_library(checkup, gtl.substr(0, gtl.find('.')));
}

bool ucx_has_gpu_transport(const Checkup& checkup) {
  return has_library(checkup, fmt::format("libuct_{}.", record::gpu_software[checkup.vendor()].in_mpi));
}

std::optional<bool> is_built_for_gpu(const Checkup& checkup) {
  using enum record::GpuVendor;
  const record::GpuVendor vendor = checkup.vendor();
  const std::string& mpi = checkup.setup.mpi;
  const record::probe::Started& library = checkup.native.library;
  if (library.claims_gpu()) return true;
  if ((mpi == "intel" && vendor == amd) || (mpi == "spectrum" && vendor != nvidia)) return false;
  // Open MPI needs code of its own only for CUDA, and before 5 has none for the others.
  if (mpi == "openmpi" && vendor != nvidia && uses_ucx(checkup) && ucx_has_gpu_transport(checkup))
    return true;
  if (mpi == "openmpi" && library.built.has_value()) return library.built;
  const std::string_view options = version_field(checkup.native.version, "PICH configure:");
  if (!launch::is_listed(mpi, "mpich mvapich") || options.empty()) return std::nullopt;
  // Its configure also finds a toolkit unasked, and then links the runtime.
  const auto is_given = [&](std::string_view option) {
    return launch::contains(options, option) && !launch::contains(options, fmt::format("{}=no", option));
  };
  constexpr record::ByVendor<const char*> gpu_options{"--with-cuda --enable-cuda",
                                                      "--with-hip --enable-hip --with-rocm --enable-rocm",
                                                      "--with-ze --enable-ze"};
  return std::ranges::any_of(launch::split(gpu_options[vendor], " "), is_given) ||
         has_library(checkup,
                     record::ByVendor<const char*>{"libcudart", "libamdhip64", "libze_loader"}[vendor]);
}

bool reads_gpu_with_cpu(const Checkup& checkup) {
  return checkup.native.cpu_reads_gpu && !checkup.native.library.claims_gpu() &&
         !(uses_ucx(checkup) && ucx_has_gpu_transport(checkup));
}

std::vector<std::string> transports_of(const Checkup& checkup) {
  std::vector<std::string> transports;
  if (checkup.native.world_size == 0) return transports;
  const auto add = [&](std::string_view name, const std::set<std::string>& parts) {
    transports.push_back(parts.empty() ? std::string(name)
                                       : fmt::format("{} (loaded: {})", name, fmt::join(parts, ", ")));
  };
  const std::string& pml = checkup.native.library.pml;
  if (!pml.empty())
    add("pml " + pml, pml == "ob1" ? plugins(checkup, "mca_btl_", ".so") : std::set<std::string>());
  if (const auto device = version_field(checkup.native.version, "PICH Device:"); !device.empty())
    add(device, {});
  if (uses_ucx(checkup)) add("UCX", plugins(checkup, "libuct_", ".so"));
  if ((pml.empty() || pml == "cm") && has_library(checkup, "libfabric."))
    add("libfabric", plugins(checkup, "lib", "-fi.so"));
  if (has_library(checkup, "libpami.")) add("PAMI", {});
  if (has_library(checkup, "libmpi_gtl")) add("GTL", plugins(checkup, "libmpi_gtl_", ".so"));
  const auto variables =
      checkup.survey.places.empty() ? std::map<std::string, std::string>() : checkup.survey.variables();
  for (const char* name : {"I_MPI_FABRICS", "UCX_TLS", "FI_PROVIDER"}) {
    if (variables.contains(name)) add(name + ('=' + variables.at(name)), {});
  }
  return transports;
}

}  // namespace mpimedic::check
