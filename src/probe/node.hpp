// Which node a process is on.
#pragma once

#include <string>

namespace mpimedic::probe {

// Equal for processes that share a kernel, a host name and a network. A name alone may be "localhost"
// everywhere.
std::string node_identity();

}  // namespace mpimedic::probe
