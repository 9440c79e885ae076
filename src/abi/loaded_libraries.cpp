#include "abi/loaded_libraries.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "abi/loaded_object.hpp"
#include "record/text.hpp"

namespace mpimedic::abi {
namespace {

Family family_of(const LoadedObject& object) {
  if (!object.defines("PMPI_Init")) return Family::unknown;
  if (object.defines("MPIR_Err_create_code")) return Family::mpich;
  return starts_open_mpi(object) ? Family::open_mpi : Family::unknown;
}

}  // namespace

// From Open MPI 6 on, that function is in libopen_mpi, and libmpi only calls it.
bool starts_open_mpi(const LoadedObject& object) {
  constexpr const char* start = "ompi_mpi_init";
  return object.defines(start) || object.refers_to(start);
}

LoadedLibraries::LoadedLibraries() {
  visit_objects([this](const dl_phdr_info& info) {
    const LoadedObject object(info);
    if (*object.path() == '\0') return true;
    paths_.emplace_back(object.path());
    if (const Family family = family_of(object); family != Family::unknown)
      implementations_.push_back({family, object.path()});
    return true;
  });
}

bool LoadedLibraries::has_translator() const {
  return has_file_named("libwi4mpi") || has_file_named("libmpitrampoline") ||
         has_file_named("libmpiwrapper") || std::getenv("WI4MPI_RUN_MPI_C_LIB") != nullptr;
}

bool LoadedLibraries::has_file_named(std::string_view start) const {
  return std::any_of(paths_.begin(), paths_.end(),
                     [start](const std::string& path) { return record::file_name(path).starts_with(start); });
}

std::vector<std::string> LoadedLibraries::transports() const {
  constexpr std::array starts{"libucp",     "libuct",      "libucs",   "libucm", "libucc",
                              "libfabric",  "libpsm",      "libpami",  "libcxi", "libibverbs",
                              "libgdrapi",  "libhcoll",    "libxpmem", "libmxm", "libcollectives",
                              "libmpi_gtl", "libopen-pal", "mca_"};
  std::vector<std::string> found;
  for (const std::string& path : paths_) {
    const std::string_view name = record::file_name(path);
    const bool is_provider = name.ends_with("-fi.so");
    if (is_provider ||
        std::ranges::any_of(starts, [name](const char* start) { return name.starts_with(start); }))
      found.push_back(path);
  }
  return found;
}

}  // namespace mpimedic::abi
