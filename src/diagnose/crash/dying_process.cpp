#include "diagnose/crash/dying_process.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <stdexcept>

namespace mpimedic::diagnose {

DyingProcess::DyingProcess(int socket) : socket_(socket) {
  if (recv(socket, &incident_, sizeof incident_, MSG_TRUNC) != sizeof incident_)
    throw std::runtime_error("post-mortem is started by the guard of the same release, as a process dies");
}

std::string DyingProcess::memory_kind(std::uint64_t address) {
  const Bytes name = ask({record::Question::Kind::memory_kind, address});
  return name.empty() ? "?" : std::string(name.begin(), name.end());
}

Bytes DyingProcess::ask(record::Question question) {
  constexpr int patience_ms = 5000;
  if (stuck_ || send(socket_, &question, sizeof question, MSG_NOSIGNAL) < 0) return {};
  pollfd readable{socket_, POLLIN, 0};
  stuck_ = poll(&readable, 1, patience_ms) == 0;
  if (stuck_) return {};
  Bytes answer(record::page_bytes);
  answer.resize(std::max<ssize_t>(0, recv(socket_, answer.data(), answer.size(), 0)));
  return answer;
}

}  // namespace mpimedic::diagnose
