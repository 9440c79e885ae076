#include "probe/node.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <array>
#include <cstdio>

#include "record/settings.hpp"

namespace mpimedic::probe {

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string node_identity() {
  std::array<char, 37> boot{};
  if (std::FILE* file = std::fopen("/proc/sys/kernel/random/boot_id", "re")) {
    if (std::fgets(boot.data(), boot.size(), file) == nullptr) boot[0] = '\0';
    std::fclose(file);
  }
  struct stat network {};
  stat("/proc/self/ns/net", &network);
  return host_name() + '/' + boot.data() + '/' + std::to_string(network.st_ino);
}

int local_rank() {
  for (const char* name : record::variable::local_rank) {
    if (const char* value = std::getenv(name)) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return 0;
}

}  // namespace mpimedic::probe
