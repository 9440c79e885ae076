// How a rank's process hands its records to its keeper, which carries them to `run`. All of it is safe in a
// signal handler.
//
// Each message has a connection of its own. So the process keeps no descriptor that the program could close
// or reuse, needs no lock, and may fork.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <string_view>

#include "record/events.hpp"
#include "record/settings.hpp"
#include "record/system.hpp"

namespace mpimedic::record {

// The guard starts this command for a rank that has no keeper on its node. Its argument is the rank's process
// id, and its standard input the listening socket.
inline constexpr const char* keep_command = "keep";

// The one message that is no record. The keeper answers it with a Delivery.
inline constexpr std::string_view delivery_question = "?";

// What has become of the records so far.
enum class Delivery : char {
  confirmed,          // by `run`
  on_standard_error,  // which leads to `run`
  unconfirmed,        // `run` is late, or out of reach
  unreachable,        // it has been so for long, and the rank must act for itself
};

// What the keepers of this process's `run` need to reach it (launch/link/contact.hpp), or nothing.
inline std::string_view link_contact(std::string_view id = environment_value(variable::run_id)) {
  for (const char* name : {variable::link, variable::link_for_open_mpi}) {
    const std::string_view text = environment_value(name);
    if (!id.empty() && text.starts_with(id) && text.substr(id.size()).starts_with(',')) return text;
  }
  return {};
}

inline FixedText<48> standard_error_identity() {
  FixedText<48> text;
  struct stat stream {};
  if (fstat(STDERR_FILENO, &stream) != 0) return text;
  write_value(text, static_cast<std::uint64_t>(stream.st_dev));
  text.append(":");
  write_value(text, static_cast<std::uint64_t>(stream.st_ino));
  return text;
}

// Whether records may go to this process's standard error. Without a link they have no other way.
inline bool standard_error_leads_to_run() {
  const std::string_view known = environment_value(variable::run_stream);
  return link_contact().empty() || (!known.empty() && known == standard_error_identity().view());
}

inline bool reaches_run(Delivery delivery) {
  return delivery == Delivery::confirmed || delivery == Delivery::on_standard_error;
}

// What stands for a record where it cannot reach `run`. For the other events a rank speaks for itself.
inline std::optional<OutputLine> line_for_people(int rank, std::string_view body) {
  const std::string_view name = body.substr(0, body.find(' '));
  const std::size_t text = body.find(text_separator);
  if ((name != event::Note::event_name && name != event::Error::event_name) || text == std::string_view::npos)
    return std::nullopt;
  return OutputLine(rank, body.substr(text + text_separator.size()));
}

// The part of a whole line between the id and the newline, if it is a record for this process's `run`.
inline std::optional<std::string_view> body_for_run(std::string_view line) {
  const std::string_view id = environment_value(variable::run_id);
  for (const std::string_view part : {marker, id, std::string_view(" ")}) {
    if (part.empty() || !line.starts_with(part)) return std::nullopt;
    line.remove_prefix(part.size());
  }
  if (line.empty() || line.find('\n') != line.size() - 1) return std::nullopt;
  return line.substr(0, line.size() - 1);
}

inline std::optional<ucred> peer_of(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional(peer)
                                                                            : std::nullopt;
}

inline std::optional<pid_t> peer_of_own_user(int connection) {
  const std::optional<ucred> peer = peer_of(connection);
  return peer && peer->uid == geteuid() ? std::optional(peer->pid) : std::nullopt;
}

// A socket in the abstract namespace, which leaves no file behind and reaches into containers. Anybody may
// use such a name, so both ends check each other's user. The run's id in it keeps jobs apart.
class KeeperSocket {
 public:
  explicit KeeperSocket(std::string_view keeper_name,
                        std::string_view run_id = environment_value(variable::run_id))
      : is_named_(!keeper_name.empty()) {
    FixedText<sizeof address_.sun_path> path;
    for (const std::string_view part :
         {std::string_view("\0mpimedic/", 10), run_id, std::string_view("/"), keeper_name})
      path.append(part);
    length_ = offsetof(sockaddr_un, sun_path) + path.view().copy(address_.sun_path, sizeof address_.sun_path);
  }

  static KeeperSocket inherited() { return KeeperSocket(environment_value(variable::keeper)); }

  // `inspect` takes records as a keeper does.
  static KeeperSocket of_inspector(std::uint64_t number) {
    FixedText<20> name;
    write_value(name, number);
    return KeeperSocket(name.view(), "inspect");
  }

  // The keeper's end, or -1.
  int listen() const {
    const int made = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0 || (bind(made, address(), length_) == 0 && ::listen(made, SOMAXCONN) == 0)) return made;
    close(made);
    return -1;
  }

  // Does not wait for the keeper to read it.
  bool send(std::string_view line) const {
    const int connection = open_with(line);
    if (connection >= 0) close(connection);
    return connection >= 0;
  }

  // Waits until `run` has all that was sent, or is late.
  Delivery await_delivery() const {
    const int connection = open_with(delivery_question);
    if (connection < 0)
      return standard_error_leads_to_run() ? Delivery::on_standard_error : Delivery::unreachable;
    Delivery delivery = Delivery::unconfirmed;
    // A timer of the program's must not keep this going.
    for (int tries = 0; tries < 100 && recv(connection, &delivery, 1, 0) < 0 && errno == EINTR;) ++tries;
    close(connection);
    return delivery;
  }

 private:
  // For a keeper that is stopped, or busy with an answer.
  static constexpr timeval patience{2, 0};

  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }

  // Staff may inspect a user's job.
  static bool may_listen(const std::optional<ucred>& peer) {
    return peer && (peer->uid == geteuid() || peer->uid == 0);
  }

  int open_with(std::string_view message) const {
    const int made = is_named_ ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) : -1;
    if (made < 0) return -1;
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      setsockopt(made, SOL_SOCKET, option, &patience, sizeof patience);
    if (TEMP_FAILURE_RETRY(connect(made, address(), length_)) == 0 && may_listen(peer_of(made)) &&
        ::send(made, message.data(), message.size(), MSG_NOSIGNAL) >= 0)
      return made;
    close(made);
    return -1;
  }

  bool is_named_;
  sockaddr_un address_{AF_UNIX, {}};
  socklen_t length_ = 0;
};

}  // namespace mpimedic::record
