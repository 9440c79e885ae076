// Small helpers over POSIX calls.
#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "record/system.hpp"

namespace mpimedic::launch {

using record::environment_value;
using record::read_file;

using Command = std::vector<std::string>;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Both ends close on exec.
struct Channel {
  Descriptor reader;
  Descriptor writer;
};
Channel open_pipe();

// Returns `result`, or throws the Failure "cannot ACTION: REASON" if it is negative.
int checked(int result, std::string_view action);

// Sets errno when it returns false.
bool write_all(int fd, std::string_view bytes);

bool same_file(int fd, int other_fd);

// Every open descriptor of this process.
std::vector<int> open_descriptors();

// One that nobody else can guess.
std::string random_name();

// Returns only on failure, with the errno. `command` is the whole argument vector.
int execute(const std::string& file, const Command& command);

}  // namespace mpimedic::launch
