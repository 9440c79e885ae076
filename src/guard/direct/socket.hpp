// An abstract socket, which has no file and ends with its process. It serves only this process's own user.
#pragma once

#include <cstdint>
#include <utility>

namespace mpimedic::guard::direct {

struct SocketName {
  std::uint64_t job;
  const char* kind;
  std::uint64_t number;
};

class Socket {
 public:
  Socket();
  explicit Socket(int descriptor);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  bool bind(const SocketName& name) const;
  bool connect(const SocketName& name) const;

  void send_file(int file) const;
  // Negative if none comes.
  int receive_file() const;

 private:
  bool ends_at_own_user() const;

  int descriptor_;
};

}  // namespace mpimedic::guard::direct
