#include "launch/process/signal_witness.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace mpimedic::launch {
namespace {

// A kill by name that is meant for mpimedic must miss the witness, or it would look like one to the group.
void take_another_name() {
  constexpr const char* name = "signal-witness";
  prctl(PR_SET_NAME, name);
  const Descriptor command_line(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> block{};
  std::size_t length = 0;
  for (ssize_t got = 0; (got = read(command_line.get(), block.data(), block.size())) > 0;) length += got;
  if (length > 0) std::strncpy(program_invocation_name, name, length - 1);
}

[[noreturn]] void answer_questions(int socket) {
  for (const int fd : open_descriptors()) {
    if (fd != socket) close(fd);
  }
  take_another_name();
  // A scheduler signals a job's processes one by one, so ours may come a moment later.
  constexpr timespec patience{0, 20'000'000};
  int signal = 0;
  while (recv(socket, &signal, sizeof signal, 0) == sizeof signal) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    const bool received = sigtimedwait(&wanted, nullptr, &patience) == signal;
    send(socket, &received, sizeof received, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

// Without a witness the job still runs, and every signal from a process is passed on.
SignalWitness::SignalWitness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Descriptor(ends[0]);
  const Descriptor witness_end(ends[1]);
  pid_ = fork();
  if (pid_ == 0) {
    socket_ = {};
    answer_questions(witness_end.get());
  }
}

SignalWitness::~SignalWitness() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::also_received(int signal) {
  if (pid_ <= 0) return false;
  // If the group was stopped and only we were continued, no answer would come.
  siginfo_t stopped{};
  if (waitid(P_PID, pid_, &stopped, WSTOPPED | WNOHANG) == 0 && stopped.si_pid != 0) {
    kill(pid_, SIGCONT);
    also_received(SIGCONT);
  }
  bool received = false;
  return send(socket_.get(), &signal, sizeof signal, MSG_NOSIGNAL) == sizeof signal &&
         recv(socket_.get(), &received, sizeof received, 0) == sizeof received && received;
}

}  // namespace mpimedic::launch
