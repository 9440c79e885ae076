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

std::vector<std::uint8_t> DyingProcess::read(std::uint64_t address, std::size_t size) {
  std::vector<std::uint8_t> bytes;
  while (bytes.size() < size) {
    const std::uint64_t offset = (address + bytes.size()) % record::page_bytes;
    const std::uint64_t start = address + bytes.size() - offset;
    const auto [page, is_new] = pages_.try_emplace(start);
    if (is_new) page->second = ask({record::Question::Kind::page, start});
    if (page->second.size() != record::page_bytes) break;
    const std::uint8_t* first = page->second.data() + offset;
    bytes.insert(bytes.end(), first, first + std::min(size - bytes.size(), record::page_bytes - offset));
  }
  return bytes;
}

std::string DyingProcess::memory_kind(std::uint64_t address) {
  const std::vector<std::uint8_t> name = ask({record::Question::Kind::memory_kind, address});
  return name.empty() ? "?" : std::string(name.begin(), name.end());
}

std::vector<std::uint8_t> DyingProcess::ask(record::Question question) {
  constexpr int patience_ms = 5000;
  if (stuck_ || send(socket_, &question, sizeof question, MSG_NOSIGNAL) < 0) return {};
  pollfd readable{socket_, POLLIN, 0};
  stuck_ = poll(&readable, 1, patience_ms) == 0;
  if (stuck_) return {};
  std::vector<std::uint8_t> answer(record::page_bytes);
  answer.resize(std::max<ssize_t>(0, recv(socket_, answer.data(), answer.size(), 0)));
  return answer;
}

}  // namespace mpimedic::diagnose
