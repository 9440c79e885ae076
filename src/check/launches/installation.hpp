// Which launcher and which MPI library were installed together.
#pragma once

#include <string>
#include <vector>

#include "launch/line/grammar.hpp"

namespace mpimedic::check {

// "openmpi" or "mpich", as in the scout's `place`. Empty for a launcher that comes with no MPI, such as srun.
std::string_view family_of(const launch::Grammar* launcher);

// The files to try for a launcher's own MPI, best first. Names without a directory are left to the loader.
std::vector<std::string> libraries_beside(const std::string& launcher, const launch::Grammar* grammar);

// Empty if there is none.
std::string launcher_beside(const std::string& library, std::string_view family);

struct Installation {
  std::string launcher;
  std::string library;  // empty if it is not beside the launcher
  std::string_view family;
};
// That of the mpiexec or mpirun on PATH. Both are empty if there is none.
Installation installation_on_path();

// For two libraries of one family: an MPI may have one for each ABI.
bool are_installed_together(const std::string& library, const std::string& other);
bool is_same_file(const std::string& one, const std::string& other);

}  // namespace mpimedic::check
