#include "launch/link/contact.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sodium.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "launch/system/text.hpp"
#include "record/keeper_socket.hpp"

namespace mpimedic::launch {

std::optional<SocketAddress> SocketAddress::parse(const std::string& host, const std::string& port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  // A scope would name an interface of another node.
  if (contains(host, "%") || getaddrinfo(host.c_str(), port.c_str(), &hints, &found) != 0)
    return std::nullopt;
  SocketAddress address;
  std::memcpy(&address.storage, found->ai_addr, std::min<std::size_t>(found->ai_addrlen, sizeof storage));
  freeaddrinfo(found);
  return address;
}

std::string SocketAddress::host() const {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(get(), size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::string SocketAddress::port() const {
  std::array<char, NI_MAXSERV> text{};
  getnameinfo(get(), size(), nullptr, 0, text.data(), text.size(), NI_NUMERICSERV);
  return text.data();
}

Descriptor SocketAddress::open(int (*attach)(int, const sockaddr*, socklen_t)) const {
  Descriptor made(socket(get()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return made && attach(made.get(), get(), size()) == 0 ? std::move(made) : Descriptor();
}

std::vector<std::string> own_hosts() {
  std::vector<std::string> hosts;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return hosts;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family ||
          (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        continue;
      SocketAddress address;
      address.get()->sa_family = family;
      std::memcpy(&address.storage, entry->ifa_addr, address.size());
      // One with a scope means something on its own link only.
      if (address.storage.sin6_scope_id == 0) hosts.push_back(address.host());
    }
  }
  freeifaddrs(list);
  return hosts;
}

std::string own_network() {
  struct stat space {};
  stat("/proc/self/ns/net", &space);
  const std::string boot = read_file("/proc/sys/kernel/random/boot_id");
  return fmt::format("{}:{}", boot.empty() ? record::host_name() : boot.substr(0, boot.find('\n')),
                     space.st_ino);
}

std::string Contact::text() const {
  std::array<char, 2 * sizeof key + 1> digits{};
  std::string text = fmt::format(
      "{},{},{}", run_id, sodium_bin2hex(digits.data(), digits.size(), key.data(), key.size()), network);
  for (const SocketAddress& address : addresses)
    text += fmt::format(",{}/{}", address.host(), address.port());
  return text;
}

std::optional<Contact> Contact::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ",");
  if (parts.size() < 4 || parts[1].size() != 2 * sizeof key) return std::nullopt;
  Contact contact{std::string(parts[0]), {}, std::string(parts[2]), {}};
  if (sodium_hex2bin(contact.key.data(), contact.key.size(), parts[1].data(), parts[1].size(), nullptr,
                     nullptr, nullptr) != 0)
    return std::nullopt;
  for (auto part = parts.begin() + 3; part != parts.end(); ++part) {
    const std::vector<std::string_view> halves = split(*part, "/");
    const auto address = SocketAddress::parse(std::string(halves.front()), std::string(halves.back()));
    if (halves.size() != 2 || !address) return std::nullopt;
    contact.addresses.push_back(*address);
  }
  return contact;
}

std::optional<Contact> Contact::inherited() { return parse(record::link_contact()); }

std::vector<SocketAddress> Contact::routes() const {
  const bool is_here = network == own_network();
  // Every node may have the same address on a bridge for containers.
  const std::vector<std::string> own = is_here ? std::vector<std::string>() : own_hosts();
  std::vector<SocketAddress> routes = addresses;
  std::erase_if(routes, [&](const SocketAddress& address) {
    return (address.host() == loopback_host) != is_here || std::ranges::count(own, address.host()) > 0;
  });
  return routes;
}

void export_contact(const std::optional<Contact>& contact) {
  unsetenv(record::variable::link);
  unsetenv(record::variable::link_for_open_mpi);
  if (!contact) return;
  setenv(record::variable::link, contact->text().c_str(), 1);
  if (contact->addresses.size() > 1) setenv(record::variable::link_for_open_mpi, contact->text().c_str(), 1);
}

}  // namespace mpimedic::launch
