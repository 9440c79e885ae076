// Measures `mpimedic explain` on generated logs: explain_speed MPIMEDIC [MEGABYTES [KIND]]
// Times are CPU times, the best of three runs, with the log in the page cache.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr unsigned job_size = 100'000;
constexpr std::string_view buried_error =
    "\nslurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0 cgroup.\n";

std::mt19937 generator;  // with its fixed default seed
unsigned below(unsigned limit) { return static_cast<unsigned>(generator() % limit); }
double real() { return below(1'000'000) * 1e-7; }
std::string process(unsigned rank) { return fmt::format("[node{:04}:{}]", rank / 64, 10'000 + rank); }

std::string solver() {
  return fmt::format(
      "Step {} time = {:.6e} dt = {:.6e}\n"
      "GAMG: Solving for p, Initial residual = {:g}, Final residual = {:g}, No Iterations {}\n"
      "{:8} {:14.8f} {:14.8f} {:14.8f} {:14.8f}\n",
      below(99'999), real(), real(), real(), real(), below(50), below(99'999), real(), real(), real(),
      real());
}

std::string noisy() {
  const unsigned rank = below(job_size);
  return fmt::format(
      "[1,{0}]<stderr>:\x1b[33mWARNING\x1b[0m: rank {0} continuity error {1:g} exceeds the limit, "
      "retrying\r\n"
      "2025-03-01T10:{2:02}:{2:02}Z {0}: GPU memory in use {3} MB, MPI_Allreduce took {1:g} s, no failure\r\n"
      "[1740823200.{3:06}] {4} ucp_worker.c:{3} UCX  WARN  transport rc_verbs is not available, using "
      "tcp\r\n",
      rank, real(), below(60), below(80'000), process(rank));
}

// No two lines have the same shape.
std::string prose() {
  constexpr std::array words{"mesh",       "reading", "error",  "memory", "the",   "of",
                             "checkpoint", "file",    "failed", "solver", "block", "available",
                             "signal",     "limit",   "to",     "field"};
  std::string line;
  for (int i = 0; i < 12; ++i) (line += words.at(below(words.size()))) += ' ';
  return line + '\n';
}

std::string errors() {
  const unsigned rank = below(job_size);
  return fmt::format(
      "{0}: Abort(1615247) on node {0} (rank {0} in comm 0): Fatal error in PMPI_Init: Other MPI error, "
      "error stack:\n"
      "{0}: MPIR_Init_thread(176)........: \n"
      "{0}: MPIDI_OFI_mpi_init_hook(1602): OFI endpoint open failed (ofi_init.c:1602: Too many open files)\n"
      "srun: error: node{1:04}: task {0}: Exited with exit code 1\n",
      rank, rank / 64);
}

std::string backtraces() {
  constexpr std::array frames{"/lib64/libc.so.6(+0x54df0)",
                              "/lib64/libc.so.6(+0x1a164d)",
                              "/opt/openmpi/lib/libopen-pal.so.40(opal_convertor_pack+0x1a3)",
                              "/opt/openmpi/lib/openmpi/mca_pml_ob1.so(mca_pml_ob1_isend+0x4e1)",
                              "/opt/openmpi/lib/libmpi.so.40(PMPI_Isend+0x125)",
                              "./solver(exchange_halo+0x88)",
                              "./solver(main+0x3f1)",
                              "/lib64/libc.so.6(__libc_start_main+0x80)"};
  const std::array<std::string, 2> two{process(below(job_size)), process(below(job_size))};
  std::string text;
  const auto both = [&](const std::string& line) {
    for (const std::string& prefix : two) text += fmt::format("{} {}\n", prefix, line);
  };
  both("*** Process received signal ***");
  both("Signal: Segmentation fault (11)");
  both("Signal code: Invalid permissions (2)");
  both(fmt::format("Failing at address: 0x7f{:05x}00000", below(0xf0000)));
  for (std::size_t i = 0; i < frames.size(); ++i)
    both(fmt::format("[{:2}] {}[0x7f{:010x}]", i, frames.at(i), generator()));
  both("*** End of error message ***");
  return text;
}

std::string one_line() { return fmt::format("{:.8f}, ", real()); }

std::string binary() {
  std::string bytes(256, '\0');
  for (char& byte : bytes) byte = static_cast<char>(generator());
  return bytes;
}

struct Kind {
  std::string_view name;
  std::string (*piece)();
};
constexpr std::array kinds{Kind{"solver", solver},     Kind{"noisy", noisy},
                           Kind{"errors", errors},     Kind{"backtraces", backtraces},
                           Kind{"one-line", one_line}, Kind{"binary", binary},
                           Kind{"prose", prose}};

long checked(long result) {
  if (result < 0) throw std::runtime_error(std::strerror(errno));
  return result;
}

void append(int file, std::string_view text) {
  while (!text.empty())
    text.remove_prefix(static_cast<std::size_t>(checked(write(file, text.data(), text.size()))));
}

int generate(const Kind& kind, std::size_t megabytes) {
  const int file = static_cast<int>(checked(memfd_create("log", 0)));
  std::string block;
  for (std::size_t done = 0; done < megabytes; ++done) {
    while (block.size() < 1'000'000) block += kind.piece();
    append(file, block);
    block.clear();
    if (done == megabytes / 2) append(file, buried_error);
  }
  return file;
}

struct Cost {
  double seconds = 1e9;
  double peak_megabytes = 0;
  std::string output;
};

Cost measure(std::vector<const char*> command, int input, bool keep_output) {
  command.push_back(nullptr);
  Cost cost;
  for (int run = 0; run < 3; ++run) {
    const int output =
        static_cast<int>(checked(keep_output ? memfd_create("output", 0) : open("/dev/null", O_WRONLY)));
    lseek(input, 0, SEEK_SET);
    if (checked(fork()) == 0) {
      dup2(input, STDIN_FILENO);
      dup2(output, STDOUT_FILENO);
      execvp(command.front(), const_cast<char* const*>(command.data()));
      _exit(127);
    }
    rusage usage{};
    checked(wait3(nullptr, 0, &usage));
    const auto seconds = [](timeval time) {
      return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) * 1e-6;
    };
    cost.seconds = std::min(cost.seconds, seconds(usage.ru_utime) + seconds(usage.ru_stime));
    cost.peak_megabytes = static_cast<double>(usage.ru_maxrss) * 1024e-6;
    cost.output.resize(65536);
    cost.output.resize(keep_output ? static_cast<std::size_t>(
                                         checked(pread(output, cost.output.data(), cost.output.size(), 0)))
                                   : 0);
    close(output);
  }
  return cost;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    fmt::print(stderr, "usage: explain_speed MPIMEDIC [MEGABYTES [KIND]]\n");
    return 2;
  }
  const std::size_t megabytes = argc > 2 ? std::stoul(argv[2]) : 500;
  const std::vector<const char*> explain{argv[1], "explain"};
  const int short_log = generate(kinds.front(), 0);
  append(short_log, buried_error);
  fmt::print("start-up: {:.0f} ms\n", 1000 * measure(explain, short_log, true).seconds);
  fmt::print("{:<12}{:>8}{:>14}{:>10}\n", "log", "MB/s", "times `cat`", "peak MB");
  for (const Kind& kind : kinds) {
    if (argc > 3 && kind.name != argv[3]) continue;
    const int log = generate(kind, megabytes);
    const Cost plain = measure({"cat"}, log, false);
    const Cost cost = measure(explain, log, true);
    close(log);
    if (cost.output.find("out-of-memory") == std::string::npos) {
      fmt::print(stderr, "explain missed the error that is buried in the {} log:\n{}", kind.name,
                 cost.output);
      return 1;
    }
    fmt::print("{:<12}{:>8.0f}{:>14.1f}{:>10.0f}\n", kind.name, static_cast<double>(megabytes) / cost.seconds,
               cost.seconds / plain.seconds, cost.peak_megabytes);
  }
}
