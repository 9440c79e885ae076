// What a process can read of its surroundings.
#pragma once

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <string_view>

namespace mpimedic::record {

// Empty if unset.
inline std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// For small files, such as those of /proc and /sys. Empty if it cannot be read.
inline std::string read_file(const std::string& path) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  std::array<char, 4096> block;
  for (ssize_t got = 0; (got = read(file, block.data(), block.size())) > 0;) text.append(block.data(), got);
  close(file);
  return text;
}

inline std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

}  // namespace mpimedic::record
