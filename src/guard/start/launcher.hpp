// Which launcher started this process, and as which rank.
//
// The variables alone do not tell, since they are inherited: by a launcher inside another, and by a program
// that a rank starts. The nearest launcher among the ancestors says whose variables are meant for us.
#pragma once

#include <string>

#include "abi/loaded_libraries.hpp"

namespace mpimedic::guard::start {

using abi::Family;

struct Launch {
  Family family = Family::unknown;  // unknown for srun, and where the launcher is out of sight
  bool by_srun = false;
  std::string launcher{};   // for people; empty if out of sight
  std::string directory{};  // of the launcher's process on this node
  int rank = 0;
  int size = 1;
  int size_on_node = 1;
};

// A process that no launcher has started as a rank gets the defaults.
Launch find_launch();

}  // namespace mpimedic::guard::start
