#include "launch/system/program_output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "launch/system/failure.hpp"

namespace mpimedic::launch {

ProgramOutput output_of(const Command& command, std::chrono::milliseconds patience, std::size_t most_bytes) {
  const auto start = [&command] {
    execute(command.front(), command);
    _exit(exit_status::not_found);
  };
  return output_of_child(start, patience, most_bytes);
}

ProgramOutput output_of_child(const std::function<void()>& work, std::chrono::milliseconds patience,
                              std::size_t most_bytes) {
  Channel channel = open_pipe();
  const pid_t child = checked(fork(), "start a process");
  if (child == 0) {
    const int nothing = open("/dev/null", O_RDONLY);
    if (nothing < 0) _exit(exit_status::own_failure);
    dup2(nothing, STDIN_FILENO);
    dup2(channel.writer.get(), STDOUT_FILENO);
    dup2(channel.writer.get(), STDERR_FILENO);
    try {
      work();
    } catch (const std::exception&) {
      _exit(exit_status::own_failure);
    }
    _exit(0);
  }
  channel.writer = {};

  ProgramOutput output;
  std::array<char, 4096> block{};
  pollfd readable{channel.reader.get(), POLLIN, 0};
  bool closed = false;
  while (!closed && output.text.size() < most_bytes &&
         poll(&readable, 1, static_cast<int>(patience.count())) > 0) {
    const ssize_t got = read(readable.fd, block.data(), block.size());
    closed = got <= 0;
    if (!closed) output.text.append(block.data(), got);
  }

  // A program closes its output a moment before it ends.
  int status = -1;
  pid_t ended = waitpid(child, &status, WNOHANG);
  for (auto waited = patience.zero(); ended == 0 && closed && waited < patience; ++waited) {
    usleep(1000);
    ended = waitpid(child, &status, WNOHANG);
  }
  if (ended == 0) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  output.succeeded = status == 0;
  return output;
}

}  // namespace mpimedic::launch
