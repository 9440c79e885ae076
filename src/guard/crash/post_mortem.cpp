#include "guard/crash/post_mortem.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "device/device.hpp"
#include "guard/process/call_site.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/keeper.hpp"
#include "guard/process/output.hpp"
#include "guard/process/own_command.hpp"
#include "record/cells.hpp"

namespace mpimedic::guard::crash {
namespace {

// Debug information may lie on a slow file system.
constexpr int patience_ms = 30'000;

pid_t start_command(int socket) {
  alignas(16) static constinit std::array<std::byte, 64 << 10> stack{};
  const int file = open_record_file();
  const std::string_view keeper = file < 0 && run_id() != nullptr ? find_keeper() : "";
  const pid_t child = OwnCommand{record::post_mortem_command, nullptr, socket, file, keeper}.start(stack);
  if (file >= 0) close(file);
  return child;
}

Line memory_kind_at(std::uintptr_t address) {
  if (!device::driver_loaded()) return Line("host");
  Line kind("?");
  attempt([&] {
    const device::Allocation memory = device::locate(address);
    kind = memory.on_gpu() ? Line("%s %s", name_of(memory.kind), name_of(memory.backend->vendor()).data())
                           : Line("host");
  });
  return kind;
}

// The kernel copies the memory, and fails where we would fault. A sanitizer would object to send(3) of it.
void answer(int socket, const record::Question& question) {
  const auto say = [socket](const char* text) { send(socket, text, std::strlen(text), MSG_NOSIGNAL); };
  if (question.kind == record::Question::Kind::memory_kind)
    return say(memory_kind_at(question.address).c_str());
  if (syscall(SYS_sendto, socket, question.address, record::page_bytes, MSG_NOSIGNAL, nullptr, 0) <= 0)
    say("?");
}

// Returns whether the command finished.
bool serve(int socket) {
  pollfd readable{socket, POLLIN, 0};
  while (TEMP_FAILURE_RETRY(poll(&readable, 1, patience_ms)) > 0) {
    record::Question question{};
    if (recv(socket, &question, sizeof question, 0) != sizeof question) return true;
    answer(socket, question);
  }
  return false;
}

}  // namespace

bool started_by_command() {
  struct stat parent {};
  struct stat ours {};
  return stat(Line("/proc/%d/exe", getppid()).c_str(), &parent) == 0 &&
         stat(command_path().c_str(), &ours) == 0 && parent.st_dev == ours.st_dev &&
         parent.st_ino == ours.st_ino;
}

void hold_post_mortem(const record::Incident& incident) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  const pid_t child = start_command(ends[1]);
  close(ends[1]);
  if (child > 0) {
    send(ends[0], &incident, sizeof incident, MSG_NOSIGNAL);
    if (!serve(ends[0])) kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  }
  close(ends[0]);
}

}  // namespace mpimedic::guard::crash
