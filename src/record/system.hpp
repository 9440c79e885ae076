// What a process can read of its surroundings.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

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
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the kernel answers from memory
  for (ssize_t got = 0; (got = read(file, block.data(), block.size())) > 0;) text.append(block.data(), got);
  close(file);
  return text;
}

// The number that follows `name` in such a file, or 0.
inline std::uint64_t number_named(const std::string& text, std::string_view name) {
  const std::size_t at = text.find(name);
  return at != std::string::npos ? std::strtoull(&text[at + name.size()], nullptr, 10) : 0;
}

// The entries of a directory of /proc that are processes, threads or descriptors.
inline std::vector<int> numbers_in(const std::string& path) {
  std::vector<int> numbers;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return numbers;
  while (const dirent* entry = readdir(directory)) {
    if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
      numbers.push_back(static_cast<int>(std::strtol(entry->d_name, nullptr, 10)));
  }
  closedir(directory);
  return numbers;
}

inline std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

}  // namespace mpimedic::record
