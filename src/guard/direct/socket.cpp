#include "guard/direct/socket.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "guard/direct/board.hpp"

namespace mpimedic::guard::direct {
namespace {

// One byte, with room for one descriptor.
struct Envelope {
  char byte = 0;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec data{&byte, 1};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

bool reach(decltype(&connect) call, int descriptor, const SocketName& name) {
  if (descriptor < 0) return false;
  sockaddr_un address{AF_UNIX, {}};
  const int length = std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                                   "mpimedic/%d/%u/%016" PRIx64 "/%s/%" PRIu64, Board::version, geteuid(),
                                   name.job, name.kind, name.number);
  return call(descriptor, reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

}  // namespace

Socket::Socket() : Socket(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {}

// A program that has closed a standard descriptor may put a file there at any time, which we would then
// close.
Socket::Socket(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return;
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Socket::bind(const SocketName& name) const { return reach(::bind, descriptor_, name); }
bool Socket::connect(const SocketName& name) const { return reach(::connect, descriptor_, name); }

void Socket::send_file(int file) const {
  Envelope envelope;
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
  *rights = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  if (ends_at_own_user()) sendmsg(descriptor_, &envelope.message, MSG_NOSIGNAL);
}

int Socket::receive_file() const {
  // The other end's thread answers at once, unless its process has been stopped.
  constexpr int patience_ms = 200;
  pollfd answered{descriptor_, POLLIN, 0};
  Envelope envelope;
  if (!ends_at_own_user() || TEMP_FAILURE_RETRY(poll(&answered, 1, patience_ms)) != 1 ||
      recvmsg(descriptor_, &envelope.message, MSG_CMSG_CLOEXEC) != 1) {
    return -1;
  }
  int file = -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(&file, CMSG_DATA(rights), sizeof file);
  return file;
}

bool Socket::ends_at_own_user() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(descriptor_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace mpimedic::guard::direct
