// The way from the scout or the probe to the step that started it.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "record/message.hpp"

namespace mpimedic::probe {

class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  // Without its step, the process has nobody to work for.
  void say(const record::Message& message) const {
    const std::string line = message.line() + '\n';
    for (std::string_view rest = line; !rest.empty();) {
      const ssize_t sent = TEMP_FAILURE_RETRY(send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL));
      if (sent < 0) _exit(1);
      rest.remove_prefix(sent);
    }
  }

  // The step ends this process, when it has passed the last message on.
  [[noreturn]] void wait_for_the_end() const {
    char nothing = 0;
    TEMP_FAILURE_RETRY(read(socket_, &nothing, 1));
    _exit(1);
  }

 private:
  int socket_;
};

}  // namespace mpimedic::probe
