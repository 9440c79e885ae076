#include "launch/system/posix.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {

Channel open_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

int checked(int result, std::string_view action) {
  if (result >= 0) return result;
  const int error = errno;
  const bool hit_limit = error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM;
  throw Failure(fmt::format("cannot {}: {}{}", action, std::strerror(error),
                            hit_limit ? "; check the limits on processes and open files (ulimit -a)" : ""));
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool same_file(int fd, int other_fd) {
  struct stat one {};
  struct stat other {};
  return fstat(fd, &one) == 0 && fstat(other_fd, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

std::vector<int> open_descriptors() {
  std::vector<int> fds;
  DIR* directory = opendir("/proc/self/fd");
  if (directory == nullptr) return fds;
  while (const dirent* entry = readdir(directory)) {
    const std::optional<int> fd = parse_number<int>(entry->d_name);
    if (fd && *fd != dirfd(directory)) fds.push_back(*fd);
  }
  closedir(directory);
  return fds;
}

std::string random_name() {
  std::array<std::uint32_t, 2> random{};
  checked(getentropy(random.data(), sizeof random), "get random numbers");
  return fmt::format("{:08x}{:08x}", random[0], random[1]);
}

int execute(const std::string& file, const Command& command) {
  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  execvp(file.c_str(), argv.data());
  return errno;
}

}  // namespace mpimedic::launch
