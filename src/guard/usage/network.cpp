#include "guard/usage/network.hpp"

#include <glob.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "guard/process/hash.hpp"
#include "record/events.hpp"
#include "record/processes.hpp"

namespace mpimedic::guard::usage {
namespace {

constexpr std::size_t most_connections_told = 6;

struct FastNetwork {
  std::string_view device;
  std::string_view name;
};
constexpr std::array fast_networks{FastNetwork{"/dev/infiniband/uverbs", "RDMA"},
                                   FastNetwork{"/dev/cxi", "Slingshot"},
                                   FastNetwork{"/dev/hfi1", "Omni-Path"}};

// glibc's ends before the counts. Linux has had these since 4.6.
struct TcpCounts {
  std::array<std::byte, 128> before;
  std::uint64_t bytes_received;
  std::array<std::uint32_t, 4> between;
  std::uint32_t data_segments_received;
};

struct Endpoint {
  std::string address;  // its bytes
  std::uint16_t port = 0;

  static std::optional<Endpoint> of(const sockaddr* socket) {
    if (socket == nullptr) return std::nullopt;
    if (socket->sa_family == AF_INET) {
      const auto* four = reinterpret_cast<const sockaddr_in*>(socket);
      return Endpoint{{reinterpret_cast<const char*>(&four->sin_addr), sizeof four->sin_addr},
                      four->sin_port};
    }
    if (socket->sa_family != AF_INET6) return std::nullopt;
    const auto* six = reinterpret_cast<const sockaddr_in6*>(socket);
    const std::string bytes(reinterpret_cast<const char*>(&six->sin6_addr), sizeof six->sin6_addr);
    return Endpoint{IN6_IS_ADDR_V4MAPPED(&six->sin6_addr) ? bytes.substr(12) : bytes, six->sin6_port};
  }

  static std::optional<Endpoint> of(int socket, decltype(getsockname) get) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    return get(socket, address, &size) == 0 ? of(address) : std::nullopt;
  }

  std::uint64_t hash() const { return Digest().add(address).add(port).value(); }
};

struct Socket {
  record::event::Connection counts;
  std::string own_address;
};

std::optional<Socket> tcp_socket(int descriptor) {
  const std::optional<Endpoint> own = Endpoint::of(descriptor, getsockname);
  const std::optional<Endpoint> peer = Endpoint::of(descriptor, getpeername);
  TcpCounts counts{};
  socklen_t size = sizeof counts;
  if (!own || !peer || getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &counts, &size) != 0)
    return std::nullopt;
  return Socket{{own->hash() + peer->hash(), counts.data_segments_received, counts.bytes_received},
                own->address};
}

std::string interface_with(const ifaddrs* interfaces, const std::string& address) {
  for (; interfaces != nullptr; interfaces = interfaces->ifa_next) {
    const std::optional<Endpoint> endpoint = Endpoint::of(interfaces->ifa_addr);
    // An alias has a colon, which would end the item's field.
    if (endpoint && endpoint->address == address)
      return {interfaces->ifa_name, std::strcspn(interfaces->ifa_name, ":,")};
  }
  return {};
}

std::string_view network_at_hand() {
  glob_t found{};
  std::string_view name;
  if (glob("/sys/class/{infiniband/*/ports/*/state,cxi/cxi*}", GLOB_BRACE, nullptr, &found) != 0) return name;
  for (const std::string_view path : std::span(found.gl_pathv, found.gl_pathc)) {
    if (path.starts_with("/sys/class/cxi")) name = "Slingshot";
    // RDMA over Ethernet needs switches that are set up for it, so its port proves nothing.
    const std::string port(path.substr(0, path.rfind('/')));
    if (record::contains(record::read_file(std::string(path)), "ACTIVE") &&
        record::read_file(port + "/link_layer").starts_with("InfiniBand"))
      name = record::contains(path, "/hfi1") ? "Omni-Path" : "InfiniBand";
  }
  globfree(&found);
  return name;
}

}  // namespace

Network Network::now() {
  Network network{{}, {}, network_at_hand()};
  std::vector<Socket> sockets;
  for (const int descriptor : record::numbers_in("/proc/self/fd")) {
    const std::string file = record::link_target("/proc/self/fd/" + std::to_string(descriptor));
    for (const FastNetwork& fast : fast_networks) {
      if (file.starts_with(fast.device))
        network.opened = network.at_hand.empty() ? fast.name : network.at_hand;
    }
    if (auto socket = file.starts_with("socket:") ? tcp_socket(descriptor) : std::nullopt)
      sockets.push_back(std::move(*socket));
  }
  if (sockets.empty()) return network;

  std::ranges::sort(sockets, std::greater(), [](const Socket& socket) { return socket.counts.segments; });
  sockets.resize(std::min(sockets.size(), most_connections_told));
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) interfaces = nullptr;
  for (Socket& socket : sockets) {
    const std::string name = interface_with(interfaces, socket.own_address);
    socket.counts.interface = name;
    record::append_item(network.connections, socket.counts);
  }
  freeifaddrs(interfaces);
  return network;
}

}  // namespace mpimedic::guard::usage
