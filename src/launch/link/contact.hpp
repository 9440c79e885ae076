// Where a `run` listens, and its key. Other users can read command lines, so this travels in the environment.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/link/datagram.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// An address of either IP version, with a port.
struct SocketAddress {
  sockaddr_in6 storage{};

  // Both are numbers. No name is looked up.
  static std::optional<SocketAddress> parse(const std::string& host, const std::string& port);
  std::string host() const;
  std::string port() const;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  socklen_t size() const { return get()->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof storage; }

  // A UDP socket that `attach`, which is bind or connect, has given this address. None on failure.
  Descriptor open(int (*attach)(int, const sockaddr*, socklen_t)) const;
};

inline constexpr const char* loopback_host = "127.0.0.1";

// Those by which other nodes may reach this one, IPv4 first.
std::vector<std::string> own_hosts();

// The same for all processes that share a loopback interface, and for no others.
std::string own_network();

struct Contact {
  std::string run_id;
  LinkKey key{};
  std::string network;
  std::vector<SocketAddress> addresses;

  // ID,KEY,NETWORK,HOST/PORT,...
  std::string text() const;
  static std::optional<Contact> parse(std::string_view text);

  // That of the `run` which this process is under.
  static std::optional<Contact> inherited();

  // Those of the addresses that can mean `run` from here.
  std::vector<SocketAddress> routes() const;
};

// For the processes that this one starts. Nothing takes away an inherited one.
void export_contact(const std::optional<Contact>& contact);

}  // namespace mpimedic::launch
