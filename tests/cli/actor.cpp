// A job without MPI, for what a shell script cannot show.
//   actor signals   prints "ready", then each signal as it arrives, until SIGUSR2
//   actor state     prints what it inherited
//   actor address   prints the link-time address and the line of a call
//   actor glutton   uses ever more memory, up to 1 GiB
#include <fcntl.h>
#include <link.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string_view>

namespace {

void print_signals() {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  dprintf(STDOUT_FILENO, "ready\n");
  for (int signal = 0; signal != SIGUSR2;) {
    sigwait(&awaited, &signal);
    dprintf(STDOUT_FILENO, "signal %d\n", signal);
  }
}

void print_state() {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, nullptr, &blocked);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) std::printf("ignored %d\n", signal);
    if (sigismember(&blocked, signal) == 1) std::printf("blocked %d\n", signal);
  }
  for (int fd = 0; fd < 64; ++fd) {
    winsize size{};
    if (fcntl(fd, F_GETFD) >= 0) std::printf("open %d\n", fd);
    if (ioctl(fd, TIOCGWINSZ, &size) == 0) std::printf("terminal %d, %d wide\n", fd, size.ws_col);
  }
}

void use_memory() {
  constexpr std::size_t mebibyte = 1 << 20;
  for (int step = 0; step < 1024; ++step) {
    if (mmap(nullptr, mebibyte, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) ==
        MAP_FAILED)
      return;
    usleep(1000);
  }
}

[[gnu::noinline]] void print_caller(int line) {
  char* inside_call = static_cast<char*>(__builtin_return_address(0)) - 1;
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(inside_call, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::printf("%p %d", static_cast<void*>(inside_call - object->l_addr), line);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view role = argc > 1 ? argv[1] : "";
  if (role == "signals") print_signals();
  if (role == "state") print_state();
  if (role == "glutton") use_memory();
  if (role == "address") print_caller(__LINE__);
}
