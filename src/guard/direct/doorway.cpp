#include "guard/direct/doorway.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <utility>

#include "guard/direct/board.hpp"

namespace mpimedic::guard::direct {
namespace {

class Socket {
 public:
  explicit Socket(int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))
      : descriptor_(descriptor) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  // With `bind` or `connect`.
  bool reach(decltype(&connect) call, std::uint64_t job, int rank) const {
    sockaddr_un address{AF_UNIX, {}};
    const int length =
        std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "mpimedic/%d/%u/%016" PRIx64 "/%d",
                      Board::version, geteuid(), job, rank);
    return call(descriptor_, reinterpret_cast<const sockaddr*>(&address),
                offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
  }

  bool ends_at_own_user() const {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(descriptor_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
  }

 private:
  int descriptor_;
};

// A rank's number, with room for one descriptor.
struct Greeting {
  int rank = 0;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec data{&rank, sizeof rank};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

}  // namespace

bool Doorway::open(std::uint64_t job, int rank) {
  Socket listener;
  if (!listener.reach(bind, job, rank) || listen(listener.get(), SOMAXCONN) != 0) return false;
  job_ = job;
  rank_ = rank;
  listener_ = KeptFile(listener.release());
  return true;
}

bool Doorway::hand_over(int file, int rank) const {
  const Socket link;
  if (!link.reach(connect, job_, rank) || !link.ends_at_own_user()) return false;
  Greeting greeting{rank_};
  cmsghdr* rights = CMSG_FIRSTHDR(&greeting.message);
  *rights = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  return sendmsg(link.get(), &greeting.message, MSG_NOSIGNAL) == sizeof greeting.rank;
}

std::optional<Doorway::Visitor> Doorway::next_visitor() const {
  // A visitor greets right after it has connected.
  constexpr int patience_ms = 1000;
  for (;;) {
    const Socket link(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (link.get() < 0) return std::nullopt;
    pollfd greeted{link.get(), POLLIN, 0};
    Greeting greeting;
    if (!link.ends_at_own_user() || poll(&greeted, 1, patience_ms) != 1 ||
        recvmsg(link.get(), &greeting.message, MSG_CMSG_CLOEXEC) != sizeof greeting.rank) {
      continue;
    }
    const cmsghdr* rights = CMSG_FIRSTHDR(&greeting.message);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) continue;
    int file = -1;
    std::memcpy(&file, CMSG_DATA(rights), sizeof file);
    return Visitor{greeting.rank, KeptFile(file)};
  }
}

}  // namespace mpimedic::guard::direct
