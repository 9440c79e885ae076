#include "guard/start/libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include "guard/start/system.hpp"

namespace mpimedic::guard::start {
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
         has_file_named("libmpiwrapper") || !text_of("WI4MPI_RUN_MPI_C_LIB").empty();
}

bool LoadedLibraries::has_file_named(std::string_view start) const {
  return std::any_of(paths_.begin(), paths_.end(),
                     [start](const std::string& path) { return file_name(path).starts_with(start); });
}

}  // namespace mpimedic::guard::start
