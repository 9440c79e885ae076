#include "abi/loaded_libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "record/text.hpp"

namespace mpimedic::abi {
namespace {

// dlsym also searches the library's dependencies.
bool defines(void* library, const std::string& path, const char* name) {
  Dl_info owner{};
  void* address = dlsym(library, name);
  return address != nullptr && dladdr(address, &owner) != 0 && owner.dli_fname == path;
}

Family family_of(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return Family::unknown;
  Family family = Family::unknown;
  if (defines(library, path, "PMPI_Init")) {
    if (defines(library, path, "MPIR_Err_create_code")) family = Family::mpich;
    if (defines(library, path, "ompi_mpi_init")) family = Family::open_mpi;
  }
  dlclose(library);
  return family;
}

}  // namespace

LoadedLibraries::LoadedLibraries() {
  // dlopen must not run inside dl_iterate_phdr.
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* paths) {
        if (*object->dlpi_name != '\0')
          static_cast<std::vector<std::string>*>(paths)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths_);
  for (const std::string& path : paths_) {
    if (const Family family = family_of(path); family != Family::unknown)
      implementations_.push_back({family, path});
  }
  // A failed look-up must not show in the program's next dlerror().
  dlerror();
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
  constexpr std::array starts{"libucp",   "libuct",     "libucs",      "libucm",     "libucc",    "libfabric",
                              "libpsm",   "libpami",    "libcxi",      "libibverbs", "libgdrapi", "libhcoll",
                              "libxpmem", "libmpi_gtl", "libopen-pal", "mca_"};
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
