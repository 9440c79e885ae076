// The backtraces here are written after each tool's format.
#include "unit/explain/support.hpp"

namespace explain_test {
namespace {

const std::string frame_rules = R"(
[[frames]]
class = "trampoline"
function = ['^__restore_rt$', 'signal handler called']
[[frames]]
class = "handler"
function = ['^ucs_handle_error', 'backtrace']
[[frames]]
class = "system"
function = ['memcpy', '^_start$']
file = ['libc\.so', 'libpthread']
[[frames]]
class = "mpi"
function = '^p?mpi[dr]?_'
file = 'libmpi'
)";

// If a crash fits the description: its owner's frame and its call, or "a" if it lacks one of them.
std::string crash_in(std::string_view log, const std::string& description) {
  const Rules rules =
      rules_of(frame_rules + cause("a", 95, "crash = {" + description + "}\nsummary = '{frame} {call}'"));
  const Diagnosis diagnosis = diagnose(rules, log);
  return diagnosis.findings.empty() ? "no match" : diagnosis.findings.front().summary;
}

TEST(Crash, EveryFormatGivesTheOwnerAndTheCall) {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): each log is several literals
  const std::vector<std::string> logs{
      // Open MPI
      "[n:1] *** Process received signal ***\n[n:1] Signal: Segmentation fault (11)\n"
      "[n:1] [ 0] /lib/libc.so.6(+0x3c050)[0x7f01]\n[n:1] [ 1] /lib/libc.so.6(memcpy+0x1)[0x7f02]\n"
      "[n:1] [ 2] /lib/libmpi.so(pack+0x1)[0x7f03]\n[n:1] [ 3] /lib/libmpi.so(PMPI_Send+0x1)[0x7f04]\n",
      // UCX, without and with debugging information
      "[n:1:0:1] Caught signal 11 (Segmentation fault)\n==== backtrace (tid: 1) ====\n"
      " 0  /lib/libucs.so.0(ucs_handle_error+0x1) [0x7f00]\n 1  /lib/libucs.so.0(+0x2) [0x7f00]\n"
      " 2  /lib/libpthread.so.0(+0x3) [0x7f01]\n 3  /lib/libc.so.6(memcpy+0x1) [0x7f02]\n"
      " 4  /lib/libmpi.so(pack+0x1) [0x7f03]\n 5  /lib/libmpi.so(MPI_Send+0x1) [0x7f04]\n 6  ./app() "
      "[0x401000]\n",
      "[n:1:0:1] Caught signal 11 (Segmentation fault)\n 0 0x000000000001 misnamed()  ???:0\n"
      " 1 0x000000000002 __restore_rt()  :0\n 2 0x000000000003 __memcpy_avx()  :0\n"
      " 3 0x000000000004 pack()  /src/libmpi/pack.c:3\n 4 0x000000000005 PMPI_Send()  ???:0\n",
      // glibc's own, after a program's handler
      "caught signal "
      "11\n./app(on_fault+0x1)[0x401000]\n/lib/libc.so.6(+0x3)[0x7f01]\n/lib/libc.so.6(memcpy+0x1)[0x7f02]\n"
      "/lib/libmpi.so(pack+0x1)[0x7f03]\n/lib/libmpi.so(MPI_Send+0x1)[0x7f04]\n./app[0x401001]\n",
      // gdb
      "Thread 1 \"app\" received signal SIGSEGV, Segmentation fault.\n#0  __memcpy_avx () at memmove.S:1\n"
      "#1  0x00007f03 in pack (to=0x1, from=0x2) ()\n   from /lib/libmpi.so\n#2  0x00007f04 in PMPI_Send "
      "(n=1) at send.c:9\n",
      // gfortran
      "Program received signal SIGSEGV: Segmentation fault - invalid memory reference.\n\nBacktrace for this "
      "error:\n"
      "#0  0x7f00 in ???\n#1  0x7f00 in ???\n#2  0x7f01 in ???\n#3  0x7f02 in memcpy\n#4  0x7f03 in pack\n"
      "\tat /src/libmpi/pack.c:3\n#5  0x7f04 in pmpi_send_\n",
      // Intel Fortran
      "forrtl: severe (174): SIGSEGV, segmentation fault occurred\nImage  PC  Routine  Line  Source\n"
      "app                000000000040A1B3  Unknown   Unknown  Unknown\n"
      "libpthread-2.17.s  00007F0000000630  Unknown   Unknown  Unknown\n"
      "app                000000000040A1B4  _intel_memcpy  Unknown  Unknown\n"
      "libmpi.so.12.0.0   00007F00000A0630  pack      Unknown  Unknown\n"
      "libmpi.so.12.0.0   00007F00000B0630  MPI_Send  Unknown  Unknown\n",
      // Julia
      "[12] signal 11 (2): Segmentation fault\nin expression starting at /a.jl:1\n"
      "memcpy at /lib/libc.so.6 (unknown line)\npack at /lib/libmpi.so (unknown line)\nMPI_Send at /api.jl:2 "
      "[inlined]\n",
      // MVAPICH
      "[n:mpi_rank_0][error_sighandler] Caught error: Segmentation fault (signal 11)\n"
      "[n:mpi_rank_0][print_backtrace]   0: /lib/libmpi.so(print_backtrace+0x1) [0x7f00]\n"
      "[n:mpi_rank_0][print_backtrace]   1: /lib/libc.so.6(+0x3) [0x7f01]\n"
      "[n:mpi_rank_0][print_backtrace]   2: /lib/libc.so.6(memcpy+0x1) [0x7f02]\n"
      "[n:mpi_rank_0][print_backtrace]   3: /lib/libmpi.so(pack+0x1) [0x7f03]\n"
      "[n:mpi_rank_0][print_backtrace]   4: /lib/libmpi.so(MPI_Send+0x1) [0x7f04]\n",
      // Cray ATP
      "ATP Stack walkback for Rank 3 starting:\n  main@a.c:1\n  PMPI_Send@0x2aaa04\n  pack@libmpi.c:3\n  "
      "memcpy@0x2aaa02\n"
      "ATP Stack walkback for Rank 3 done\nProcess died with signal 11: 'Segmentation fault'\n",
      // valgrind
      "==1== Process terminating with default action of signal 11 (SIGSEGV)\n==1==    at 0x4C02: memcpy "
      "(vg.c:1)\n"
      "==1==    by 0x4C03: pack (in /lib/libmpi.so)\n==1==    by 0x4C04: PMPI_Send (in /lib/libmpi.so)\n",
      // AddressSanitizer
      "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x7f00\n    #0 0x7f02 in memcpy /src/m.S:1\n"
      "    #1 0x7f03 in pack (/lib/libmpi.so+0x3)\n    #2 0x7f04 in MPI_Send (/lib/libmpi.so+0x4)\n"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
  for (const std::string& log : logs) {
    for (const std::string prefix : {"", "7: ", "[1,7]<stderr>:", "> ", "2024-05-01T12:00:00.1Z "}) {
      std::string saved = prefix;
      for (const char c : log) saved += c == '\n' ? "\r\n" + prefix : std::string(1, c);
      EXPECT_EQ(crash_in(saved, "signal = 'segv', owner = 'mpi', top = 'memcpy'"), "pack MPI_Send") << saved;
    }
  }
}

TEST(Crash, SignalLinesAreUnderstood) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"mpirun noticed that process rank 1 with PID 5 on node n exited on signal 7 (Bus error).",
       "signal = 'bus'"},
      {"prterun noticed that process rank 1 with PID 5 on node n exited on\nsignal 4 (Illegal instruction).",
       "signal = 'ill'"},
      {"prterun noticed that process rank 1 with PID 5 on node n exited on signal\n9 (Killed).",
       "signal = 'kill'"},
      {"=   KILLED BY SIGNAL: 9 (Killed)", "signal = 'kill'"},
      {"=   EXIT CODE: 139", "signal = 'segv'"},
      {"YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Aborted (signal 6)", "signal = 'abrt'"},
      {"srun: error: n: tasks 0-3: Floating point exception (core dumped)", "signal = 'fpe'"},
      {"job.sh: line 9: 12345 Killed                  ./app", "signal = 'kill'"},
      {"Segmentation fault (core dumped)",
       "signal = 'segv', code = 'none', address = 'none', owner = 'none'"},
      {"forrtl: error (78): process killed (SIGTERM)", "signal = 'term'"},
      {"[0]PETSC ERROR: Caught signal number 11 SEGV: Segmentation Violation", "signal = 'segv'"},
      {"Fatal Python error: Bus error\n\nCurrent thread 0x1 (most recent call first):\n  File \"a.py\", line "
       "1 in f",
       "signal = 'bus', owner = 'unknown'"},
      {"signal (11.1): Segmentation fault", "code = 'maperr'"},
      {"Caught signal 11 (Segmentation fault: address not mapped to object at address (nil))",
       "code = 'maperr', address = 'null'"},
      {"Caught signal 11 (Segmentation fault: invalid permissions for mapped object at address "
       "0x7f1200000000)",
       "code = 'accerr', address = 'high', aligned = true"},
      {"[n:1] Signal: Bus error (7)\n[n:1] Signal code: Non-existant physical address (2)\n[n:1] Failing at "
       "address: 0x7ffd12345678",
       "code = 'adrerr', address = 'stack', aligned = false"}};
  for (const auto& [log, description] : cases) EXPECT_EQ(crash_in(log, description), "a") << log;
}

TEST(Crash, TalkOfSignalsIsNoCrash) {
  for (const char* log :
       {"Installing a handler for SIGSEGV",
        "trapFpe: Floating point exception trapping enabled (FOAM_SIGFPE).", "test_segfault ... ok",
        "signal 11 of 20 processed", "exit code 0", "Killed 3 particles",
        "Note: The following floating-point exceptions are signalling: IEEE_DENORMAL", "#1 step (of 3)",
        "  #000: H5F.c line 444 in H5Fcreate(): unable to create file", "#0 building at step 1",
        "  File \"a.py\", line 1, in f", "buffer [0x7f0000001000]", "started at host.example:8080"}) {
    EXPECT_EQ(crash_in(log, "not_signal = 'hup'"), "no match") << log;
  }
}

TEST(Crash, InterleavedTracesStayApart) {
  const std::string by_process =
      "[n:1] Signal: Segmentation fault (11)\n[n:2] Signal: Aborted (6)\n[n:2] [ 0] "
      "/lib/libc.so.6(+0x1)[0x7f01]\n"
      "[n:1] [ 0] /lib/libc.so.6(+0x1)[0x7f01]\n[n:1] [ 1] [n:2] [ 1] /lib/libmpi.so(pack+0x1)[0x7f02]\n"
      "[n:1] [ 2] ./app(solve+0x1)[0x401000]\n";
  EXPECT_EQ(crash_in(by_process, "signal = 'segv', owner = 'application', frame = 'solve'"), "a");
  EXPECT_EQ(crash_in(by_process, "signal = 'segv', owner = 'mpi'"), "no match");
  const std::string by_number =
      "[n:1:0] Caught signal 11\n[n:2:0] Caught signal 11\n 0 0x0001 memcpy()  :0\n 0 0x0001 memcpy()  :0\n"
      " 1 0x0002 MPIR_pack()  :0\n 2 0x0003 MPI_Send()  :0\n 1 0x0002 MPIR_pack()  :0\n 3 0x0004 main()  "
      "a.c:1\n"
      " 2 0x0003 MPI_Send()  :0\n 3 0x0004 main()  a.c:1\n";
  EXPECT_EQ(crash_in(by_number, "owner = 'mpi'"), "MPIR_pack MPI_Send");
  EXPECT_EQ(crash_in(by_number, "not_owner = 'mpi'"), "no match");
}

TEST(Crash, ConsequencesAreDropped) {
  const std::string killed = "=   RANK 0 PID 5 RUNNING AT n\n=   KILLED BY SIGNAL: 9 (Killed)\n";
  const std::string fault = "=   RANK 1 PID 6 RUNNING AT n\n=   KILLED BY SIGNAL: 11 (Segmentation fault)\n";
  EXPECT_EQ(crash_in(killed, "signal = 'kill'"), "a");
  EXPECT_EQ(crash_in(killed + fault, "signal = 'kill'"), "no match");

  const Rules rules = rules_of(frame_rules + cause("bare", 95, "crash = {owner = 'none'}") +
                               cause("bug", 95, "crash = {signal = 'segv', owner = 'application'}"));
  EXPECT_EQ(verdict(rules, fault), "bare certain");
  const std::string log = "#0  0x401000 in solve () at a.c:1\n" + killed + fault;
  EXPECT_EQ(verdict(rules, log), "bug certain");
  EXPECT_EQ(diagnose(rules, log).findings.at(0).ranks.ranges(), "1");
}

TEST(Crash, MoreProcessesThanSlotsGiveNoFalseOwner) {
  std::string log;
  for (const char* line : {"Signal: Segmentation fault (11)", "[ 0] /lib/libc.so.6(+0x1)[0x7f01]",
                           "[ 1] /lib/libmpi.so(MPI_Send+0x1)[0x7f02]", "[ 2] ./app(main+0x1)[0x401000]"}) {
    for (int rank = 0; rank < 2000; ++rank) log += "[n:" + std::to_string(rank + 1) + "] " + line + '\n';
  }
  EXPECT_EQ(crash_in(log, "signal = 'segv', owner = 'mpi'"), "MPI_Send MPI_Send");
  EXPECT_EQ(crash_in(log, "not_owner = 'mpi'"), "no match");
}

TEST(Crash, RecursionIsSeen) {
  std::string log;
  for (int depth = 0; depth < 12; ++depth) {
    EXPECT_EQ(crash_in(log, "recursive = true"), depth >= 10 ? "a" : "no match");
    log += '#' + std::to_string(depth) + "  0x401000 in descend () at a.c:1\n";
  }
}

}  // namespace
}  // namespace explain_test
