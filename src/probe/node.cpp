#include "probe/node.hpp"

#include <sys/stat.h>

#include "record/system.hpp"

namespace mpimedic::probe {

std::string node_identity() {
  const std::string boot = record::read_file("/proc/sys/kernel/random/boot_id");
  struct stat network {};
  stat("/proc/self/ns/net", &network);
  return record::host_name() + '/' + boot.substr(0, boot.find('\n')) + '/' + std::to_string(network.st_ino);
}

}  // namespace mpimedic::probe
