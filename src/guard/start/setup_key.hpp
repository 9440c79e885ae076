// Sums up all that a proof by `check` depends on, so that any change of it means another profile.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/backend.hpp"
#include "guard/start/launcher.hpp"

namespace mpimedic::guard::start {

// These two touch no file, so a job without GPU buffers costs the file systems nothing.
// MPI_Init changes the environment, and loads the transports.
void note_setup_before_init(const Launch& launch);
void note_setup_after_init();

// As the launcher tells it.
struct NodeLayout {
  int ranks_on_node = 0;  // 0 if it does not say
  bool is_on_one_node = false;
};
NodeLayout layout_on_nodes();

struct SetupKey {
  // The names of the profiles that serve, best first; `check` writes the first. A profile tells where the MPI
  // is faster than the guard, so a choice of routes has its own. That of the default routes is the last.
  std::vector<std::string> digests;
  // Both are false also where the launcher does not say.
  bool on_one_node, alone_on_node;
};

// Of the MPI's files and settings, the preloaded libraries, this vendor's driver and GPUs, the launcher, the
// thread level, and how the job lies on nodes. Nothing in a process without MPI_COMM_WORLD.
std::optional<SetupKey> setup_key(const device::Backend& backend);

}  // namespace mpimedic::guard::start
