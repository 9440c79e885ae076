// Which node a process is on.
#pragma once

#include <string>

namespace mpimedic::probe {

std::string host_name();

// Equal for processes that share a kernel, a host name and a network. A name alone may be "localhost"
// everywhere.
std::string node_identity();

// The rank's number on its node, by the launcher's variables.
int local_rank();

}  // namespace mpimedic::probe
