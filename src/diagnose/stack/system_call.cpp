#include "diagnose/stack/system_call.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <map>
#include <sstream>

#include "record/processes.hpp"

namespace mpimedic::diagnose {
namespace {

// Those that can block. A family goes by one name, since processors differ in which members they have.
std::string system_call_name(long number) {
  static const std::map<long, const char*> names{
      {-1, ""},
      {SYS_restart_syscall, ""},
      {SYS_futex, "futex"},
      {SYS_nanosleep, "nanosleep"},
      {SYS_clock_nanosleep, "nanosleep"},
      {SYS_read, "read"},
      {SYS_readv, "read"},
      {SYS_pread64, "read"},
      {SYS_preadv, "read"},
      {SYS_write, "write"},
      {SYS_writev, "write"},
      {SYS_pwrite64, "write"},
      {SYS_pwritev, "write"},
      {SYS_fsync, "fsync"},
      {SYS_fdatasync, "fsync"},
      {SYS_close, "close"},
      {SYS_ioctl, "ioctl"},
      {SYS_flock, "flock"},
      {SYS_fcntl, "fcntl"},
      {SYS_openat, "open"},
      {SYS_newfstatat, "stat"},
      {SYS_ppoll, "poll"},
      {SYS_pselect6, "select"},
      {SYS_epoll_pwait, "epoll_wait"},
      {SYS_wait4, "wait"},
      {SYS_waitid, "wait"},
      {SYS_rt_sigsuspend, "pause"},
      {SYS_rt_sigtimedwait, "sigwait"},
      {SYS_accept, "accept"},
      {SYS_accept4, "accept"},
      {SYS_connect, "connect"},
      {SYS_recvfrom, "recv"},
      {SYS_recvmsg, "recv"},
      {SYS_sendto, "send"},
      {SYS_sendmsg, "send"},
      {SYS_io_getevents, "io_getevents"},
#ifdef SYS_semop
      {SYS_semop, "semop"},
#endif
#ifdef SYS_poll
      {SYS_poll, "poll"},
      {SYS_select, "select"},
      {SYS_epoll_wait, "epoll_wait"},
      {SYS_pause, "pause"},
      {SYS_open, "open"},
#endif
  };
  const auto known = names.find(number);
  return known != names.end() ? known->second : fmt::format("system call {}", number);
}

}  // namespace

std::optional<SystemCall> SystemCall::of(pid_t process, pid_t thread) {
  // NUMBER, six arguments unless that is -1, the stack pointer and the program counter; or "running".
  std::istringstream words(record::read_file(fmt::format("/proc/{}/task/{}/syscall", process, thread)));
  long number = 0;
  std::vector<std::uint64_t> values;
  words >> number >> std::hex;
  for (std::uint64_t value = 0; words >> value;) values.push_back(value);
  if (values.size() < 2) return std::nullopt;

  SystemCall call{system_call_name(number), -1, {}, values[values.size() - 2], values.back()};
  if (record::is_listed(call.name, "read write fsync ioctl flock fcntl")) {
    call.descriptor = static_cast<int>(values.front());
    call.file = record::link_target(fmt::format("/proc/{}/fd/{}", process, call.descriptor));
  }
  return call;
}

bool SystemCall::resumes() const {
  if (name == "read") return file.starts_with("pipe:") || file.starts_with("/dev/pts/");
  return name.empty() || record::is_listed(name, "futex nanosleep poll select wait pause");
}

}  // namespace mpimedic::diagnose
