#include "check/launches/installation.hpp"

#include <filesystem>

#include "launch/line/job_plan.hpp"
#include "launch/line/launcher_identity.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/program_search.hpp"

namespace mpimedic::check {
namespace {

namespace fs = std::filesystem;

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(path, ignored);
}

std::vector<const char*> sonames_of(const launch::Grammar* launcher) {
  if (launcher != nullptr && launch::is_spectrum(*launcher)) return {"libmpi_ibm.so.3"};
  if (launcher == &launch::intel_hydra) return {"libmpi.so.12"};
  // The last is MVAPICH 4's.
  if (family_of(launcher) == "mpich") return {"libmpich.so.12", "libmpi.so.12", "libmpi.so.0"};
  if (family_of(launcher) == "openmpi") return {"libmpi.so.40", "libmpi.so.20"};
  return {"libmpi_cray.so.12", "libmpi_gnu.so.12", "libmpi_nvidia.so.12", "libmpi_intel.so.12",
          "libmpi.so.40",      "libmpi.so.12",     "libmpich.so.12",      "libmpi.so"};
}

// Cray's MPI has no launcher of its own, and a name for each compiler, such as libmpi_gnu_123.so.12. The bare
// name comes first, since a program gets the file that the loader finds.
std::vector<std::string> libraries_of_cray_module() {
  const fs::path prefix = launch::environment_value("CRAY_MPICH_DIR");
  if (prefix.empty()) return {};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(prefix / "lib", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("libmpi_") && name.ends_with(".so.12")) return {name, entry.path()};
  }
  return {};
}

std::vector<fs::path> library_directories(const fs::path& prefix) {
  std::vector<fs::path> directories{prefix / "lib/release", prefix / "lib64", prefix / "lib"};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(prefix / "lib", ignored)) {
    if (entry.path().native().ends_with("-linux-gnu")) directories.push_back(entry.path());
  }
  return directories;
}

}  // namespace

std::string_view family_of(const launch::Grammar* launcher) {
  if (launcher == &launch::mpich_hydra || launcher == &launch::intel_hydra) return "mpich";
  const bool open_mpi = launcher == &launch::open_mpi_4 || launcher == &launch::open_mpi_5 ||
                        launcher == &launch::spectrum_mpirun;
  return open_mpi ? "openmpi" : "";
}

std::vector<std::string> libraries_beside(const std::string& launcher, const launch::Grammar* grammar) {
  const std::vector<const char*> names = sonames_of(grammar);
  if (!family_of(grammar).empty()) {
    for (const fs::path& directory : library_directories(real_path(launcher).parent_path().parent_path())) {
      for (const char* name : names) {
        if (access((directory / name).c_str(), R_OK) == 0) return {directory / name};
      }
    }
  }
  std::vector<std::string> libraries;
  if (family_of(grammar).empty()) libraries = libraries_of_cray_module();
  libraries.insert(libraries.end(), names.begin(), names.end());
  return libraries;
}

std::string launcher_beside(const std::string& library, std::string_view family) {
  constexpr int most_levels = 3;
  fs::path prefix = real_path(library).parent_path();
  for (int level = 0; level < most_levels; ++level) {
    prefix = prefix.parent_path();
    for (const char* name : {"mpiexec.openmpi", "mpiexec.mpich", "mpiexec", "mpirun"}) {
      const std::string launcher = prefix / "bin" / name;
      if (!launch::find_program(launcher)) continue;
      const launch::Grammar* grammar = launch::identify_launcher(launcher);
      if (family_of(grammar) == family &&
          are_installed_together(libraries_beside(launcher, grammar).front(), library))
        return launcher;
    }
  }
  return "";
}

Installation installation_on_path() {
  for (const char* name : {"mpiexec", "mpirun"}) {
    if (!launch::find_program(name)) continue;
    const launch::Grammar* grammar = launch::identify_launcher(name);
    const std::string launcher = launch::launcher_path({name}, grammar);
    const std::string library = libraries_beside(launcher, grammar).front();
    return {launcher, library.starts_with('/') ? library : "", family_of(grammar)};
  }
  return {};
}

bool are_installed_together(const std::string& library, const std::string& other) {
  return library.starts_with('/') &&
         is_same_file(real_path(library).parent_path(), real_path(other).parent_path());
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code ignored;
  return fs::equivalent(one, other, ignored);
}

}  // namespace mpimedic::check
