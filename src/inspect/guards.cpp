#include "inspect/guards.hpp"

#include <poll.h>

#include <random>
#include <set>

#include "launch/process/rank_record.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/service.hpp"
#include "record/keeper_socket.hpp"
#include "record/watchdog_question.hpp"

namespace mpimedic::inspect {
namespace {

// A guard looks for a question every half second.
constexpr std::chrono::milliseconds answer_patience{1200};

bool is_readable_by(int socket, launch::Service::Clock::time_point deadline) {
  pollfd readable{socket, POLLIN, 0};
  return poll(&readable, 1, launch::Service::timeout_ms(deadline)) > 0;
}

}  // namespace

std::map<pid_t, std::vector<std::string>> ask_guards(const std::vector<pid_t>& processes) {
  std::random_device entropy;
  const record::WatchdogQuestion question{record::WatchdogQuestion::Kind::position,
                                          std::uniform_int_distribution<std::uint64_t>()(entropy)};
  const launch::Descriptor listener(record::KeeperSocket::of_inspector(question.value).listen());
  std::set<pid_t> awaited;
  for (const pid_t process : processes) {
    if (listener && question.leave_with(process)) awaited.insert(process);
  }

  std::map<pid_t, std::vector<std::string>> answers;
  const auto deadline = launch::Service::Clock::now() + answer_patience;
  while (!awaited.empty() && launch::Service::Clock::now() < deadline &&
         is_readable_by(listener.get(), deadline)) {
    const launch::Descriptor connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // Anybody may connect.
    const std::optional<ucred> peer = record::peer_of(connection.get());
    if (!peer || !awaited.contains(peer->pid) || !is_readable_by(connection.get(), deadline)) continue;
    std::string line(record::max_line, '\0');
    line.resize(std::max<ssize_t>(0, recv(connection.get(), line.data(), line.size(), 0)));
    const std::size_t start = line.find(' ') + 1;
    if (!line.starts_with(record::marker) || !line.ends_with('\n')) continue;
    const std::string& body = answers[peer->pid].emplace_back(line, start, line.size() - start - 1);
    if (const auto parsed = launch::parse_record(body); parsed && parsed->is<record::event::Wait>())
      awaited.erase(peer->pid);
  }
  return answers;
}

}  // namespace mpimedic::inspect
