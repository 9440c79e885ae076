// The real command around jobs without MPI.
#include <sys/stat.h>

#include <csignal>
#include <random>

#include "cli/fixture.hpp"

namespace cli_test {
namespace {

using Usage = InScratchDirectory;
using Streams = InScratchDirectory;
using Signals = InScratchDirectory;
using Preload = InScratchDirectory;
using Report = InScratchDirectory;
using Wrapper = InScratchDirectory;
using Locate = InScratchDirectory;

// A shell command that writes a record as a rank would.
std::string emit(const std::string& record) {
  return "echo \"mpimedic@$MPIMEDIC_RUN_ID " + record + "\" >&2; ";
}

void expect_refusal(const Words& command, const std::string& ending, const std::string& part,
                    const Conditions& conditions = {}) {
  const Result result = run(command, conditions);
  EXPECT_EQ(result.ending, ending) << part;
  EXPECT_EQ(result.out, "");
  EXPECT_TRUE(holds(result.err, part));
  EXPECT_TRUE(result.err.starts_with("mpimedic: ") && result.err.find('\n') == result.err.size() - 1)
      << result.err;
}

TEST_F(Usage, PrintsHelpAndVersion) {
  EXPECT_TRUE(holds(run({mpimedic, "--help"}).out, "exec"));
  EXPECT_TRUE(holds(run({mpimedic, "run", "--help"}).out, "MPIMEDIC_REQUIRE_GPU"));
  EXPECT_TRUE(run({mpimedic, "--version"}).out.starts_with("mpimedic "));
}

TEST_F(Usage, RefusesBadInputBeforeTheJob) {
  expect_refusal({mpimedic}, "exit 125", "no command");
  expect_refusal({mpimedic, "walk"}, "exit 125", "'walk'");
  expect_refusal(under_run({"poe", "-n", "2", "echo"}), "exit 125", "poe ... mpimedic exec PROGRAM");
  for (const char* command : {"run", "exec"}) {
    expect_refusal({mpimedic, command}, "exit 125", "no program");
    expect_refusal({mpimedic, command, "-n", "2", "echo"}, "exit 125", "unknown option '-n'");
    expect_refusal({mpimedic, command, "--gpu=fast", "echo"}, "exit 125",
                   "'fast' for --gpu; give auto, stage");
    expect_refusal({mpimedic, command, "--report", "--", "echo"}, "exit 125", "--report needs a value");
    expect_refusal({mpimedic, command, "--pinned-limit", "-1", "echo"}, "exit 125",
                   "'-1' for --pinned-limit");
    for (const char* seconds : {"0", "-1", "1e3", "5m", "0.0", ".", "1.2.3", "10000000000"}) {
      expect_refusal({mpimedic, command, "--hang-after", seconds, "echo"}, "exit 125",
                     "give a positive number");
    }
    expect_refusal({mpimedic, command, "--kill-on-hang", "echo"}, "exit 125", "needs --hang-after");
    expect_refusal({mpimedic, command, "--report", "no/r.json", "echo"}, "exit 125", "report 'no/r.json'");
    expect_refusal({mpimedic, command, "--report", ".", "echo"}, "exit 125", "Is a directory");
    expect_refusal({mpimedic, command, "echo"}, "exit 125", "'2' for MPIMEDIC_QUIET", {{"MPIMEDIC_QUIET=2"}});
  }
}

TEST_F(Usage, AProgramThatCannotStartIsAsForEnv) {
  std::ofstream("data") << "text";
  write_script("here", "");
  for (const char* command : {"run", "exec"}) {
    expect_refusal({mpimedic, command, "./missing"}, "exit 127", "cannot run './missing'");
    expect_refusal({mpimedic, command, "here"}, "exit 127", "put ./ before it", {{"PATH=/usr/bin"}});
    expect_refusal({mpimedic, command, "./data"}, "exit 126", "Permission denied");
  }
}

TEST_F(Usage, AFlagBeatsItsVariableAndAnEmptyVariableIsUnset) {
  const Words job = shell("echo $MPIMEDIC_GPU $MPIMEDIC_PINNED_LIMIT $MPIMEDIC_QUIET");
  const Conditions conditions{{"MPIMEDIC_GPU=bad", "MPIMEDIC_PINNED_LIMIT=2K", "MPIMEDIC_QUIET=yes",
                               "MPIMEDIC_REPORT=", "MPIMEDIC_REQUIRE_GPU="}};
  const Result result = run(under_run(job, {"--gpu", "strict", "--quiet=no"}), conditions);
  EXPECT_EQ(result.out, "strict 2048 0\n");
  EXPECT_TRUE(holds(result.err, "no MPI call was seen"));
  EXPECT_EQ(result.ending, "exit 0");
}

TEST_F(Usage, ThePromiseOfNoLocksReachesTheRank) {
  EXPECT_EQ(run(under_run(shell("echo $MPIMEDIC_NO_WINDOW_LOCKS"), {"--no-window-locks"})).out, "1\n");
}

TEST_F(Usage, TheLastWordOnDirectMessagesCountsAndBeatsTheVariable) {
  const Words job = shell("echo ${MPIMEDIC_DIRECT-unset}");
  EXPECT_EQ(run(under_run(job)).out, "unset\n");
  EXPECT_EQ(run(under_run(job), {{"MPIMEDIC_DIRECT=off"}}).out, "0\n");
  for (const auto& [flags, value] : {std::pair{Words{"--no-direct"}, "0\n"},
                                     {{"--direct"}, "1\n"},
                                     {{"--direct=0"}, "0\n"},
                                     {{"--direct=1"}, "1\n"},
                                     {{"--no-direct=no"}, "1\n"},
                                     {{"--direct", "--no-direct"}, "0\n"},
                                     {{"--no-direct", "--direct"}, "1\n"}}) {
    for (const char* command : {"run", "exec"})
      EXPECT_EQ(run(Words{mpimedic, command} + flags + job, {{"MPIMEDIC_DIRECT=bad"}}).out, value)
          << flags[0];
  }
}

TEST_F(Usage, TheWaitForTheGpuReachesTheRank) {
  const Words job = shell("echo ${MPIMEDIC_WAIT_FOR_GPU-unset}");
  EXPECT_EQ(run(under_run(job)).out, "unset\n");
  EXPECT_EQ(run(under_run(job, {"--wait-for-gpu"})).out, "1\n");
  EXPECT_EQ(run(under_run(job, {"--wait-for-gpu=no"}), {{"MPIMEDIC_WAIT_FOR_GPU=1"}}).out, "0\n");
}

TEST_F(Usage, TheOptionsOfDiagnosisReachTheRank) {
  const Words job = shell("echo $MPIMEDIC_HANG_AFTER $MPIMEDIC_KILL_ON_HANG $MPIMEDIC_NO_START_CHECKS");
  EXPECT_EQ(run(under_run(job, {"--hang-after=90.5", "--kill-on-hang", "--no-start-checks"})).out,
            "90.500 1 1\n");
  EXPECT_EQ(run(under_run(job, {"--hang-after", ".0001"})).out, "0.001\n");
}

TEST_F(Usage, ExecAddsItsRulesToTheVariable) {
  for (const char* directory : {"a", "b"}) fs::create_directory(directory);
  const std::string here = fs::current_path();
  const Words command = Words{mpimedic, "exec", "--rules", "a", "--rules=b"} + shell("echo $MPIMEDIC_RULES");
  EXPECT_EQ(run(command, {{"MPIMEDIC_RULES=" + here}}).out, here + ':' + here + "/a:" + here + "/b\n");
}

TEST_F(Usage, TheJobsWordsAreItsOwn) {
  const Words job{"printf", "<%s>", "", "--", "--help", "[a,b]", "++", "a b", ":", "run", "--gpu=x"};
  EXPECT_EQ(same_as_without(job).out, run(Words{mpimedic, "exec"} + job).out);
}

TEST_F(Streams, BinaryInputAndOutputPassThrough) {
  std::string bytes(3'000'000, '\0');
  std::generate(bytes.begin(), bytes.end(), std::mt19937(1));
  bytes += "mpimedic@";
  const Result result = run(under_run(shell("cat >copy; cat copy; cat copy >&2; exit 7")), {.input = bytes});
  EXPECT_TRUE(result.out == bytes);
  EXPECT_TRUE(result.err == bytes);
  EXPECT_EQ(result.ending, "exit 7");
}

TEST_F(Streams, OneFileKeepsItsOrder) {
  const Words job = shell("for i in $(seq 500); do echo out $i; echo err $i >&2; done");
  EXPECT_TRUE(holds(same_as_without(job, {.merge_outputs = true}).out, "err 499\nout 500\nerr 500\n"));
}

TEST_F(Streams, ATerminalStaysATerminal) {
  EXPECT_TRUE(holds(same_as_without({ACTOR, "state"}, {.terminal = true}).out, "terminal 2, 97 wide\r\n"));
}

TEST_F(Streams, ModesSetThroughTheOutputReachTheTerminal) {
  const Words job = shell("stty -icanon <&1; echo ready; head -c 1; stty icanon <&1");
  for (const Words& command : {job, under_run(job)}) {
    Process process(shell("\"$@\"; stty -a") + Words{"sh"} + command, {.terminal = true});
    process.await("ready");
    process.type("q");
    EXPECT_TRUE(holds(process.finish().out, " icanon"));
  }
}

TEST_F(Streams, PromptsAndErrorsAppearWhileTheJobRuns) {
  Process process(
      under_run(shell(emit("error rank=2 cause=x | stuck") + "printf 'which mpi' >&2; read a; echo got $a")),
      {.terminal = true});
  process.await("mpimedic: rank 2: stuck\r\nwhich mpi");
  process.type("this\n");
  EXPECT_TRUE(holds(process.finish().out, "got this"));
}

TEST_F(Streams, AClosedPipeEndsTheJob) {
  Process process(under_run({"yes"}), {.merge_outputs = true});
  process.await("y\n");
  process.close_output();
  EXPECT_EQ(process.finish().ending, killed_by(SIGPIPE));
}

TEST_F(Streams, TheReaderSeesTheJobCloseItsOutput) {
  ASSERT_EQ(mkfifo("gate", 0600), 0);
  const Words job = under_run(shell("exec >&-; read go <gate"));
  EXPECT_EQ(run(shell("\"$@\" | { cat; echo >gate; echo closed; }") + Words{"sh"} + job).out, "closed\n");
}

TEST_F(Streams, ABackgroundProcessNeitherHoldsUpRunNorLosesItsOutput) {
  ASSERT_EQ(mkfifo("gate", 0600), 0);
  Process process(under_run(shell("(read go <gate; echo late >&2) & echo early >&2")));
  EXPECT_EQ(process.await_change(), "exit 0");
  std::ofstream("gate") << '\n';
  EXPECT_EQ(process.finish().err, "early\nlate\n");
}

TEST_F(Signals, TheJobInheritsWhatRunDid) {
  const auto prepare = [] {
    for (const int signal : {SIGCHLD, SIGHUP, SIGPIPE}) std::signal(signal, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
    dup2(STDIN_FILENO, 40);
    close(STDIN_FILENO);
  };
  EXPECT_TRUE(holds(same_as_without({ACTOR, "state"}, {.before_exec = prepare}).out, "open 40"));
}

TEST_F(Signals, RunDiesAsTheJobDid) {
  EXPECT_EQ(same_as_without(shell("kill -TERM $$")).ending, killed_by(SIGTERM));
  EXPECT_EQ(run(under_run(shell("kill -KILL $$"))).ending, killed_by(SIGKILL));
  EXPECT_EQ(same_as_without(shell("exit 143")).ending, "exit 143");
  EXPECT_EQ(run(Words{mpimedic, "exec", "--require-gpu"} + shell("kill -INT $$")).ending, killed_by(SIGINT));
}

// SIGUSR2 is passed on after any copy of the earlier signal, so a copy would be seen.
std::string signals_seen(Process& process) {
  process.await("signal");
  kill(process.pid(), SIGUSR2);
  return process.finish().out;
}

TEST_F(Signals, EachArrivesOnceWhetherSentToRunOrToItsGroup) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) {
    for (const int direction : {1, -1}) {
      Process process(under_run({ACTOR, "signals"}));
      process.await("ready");
      kill(direction * process.pid(), signal);
      EXPECT_EQ(signals_seen(process), "ready\n" + killed_by(signal) + '\n' + killed_by(SIGUSR2) + '\n');
    }
  }
}

TEST_F(Signals, CtrlCArrivesOnce) {
  Process process(under_run({ACTOR, "signals"}), {.terminal = true});
  process.await("ready\r\n");
  process.type("\x03");
  const std::string seen = signals_seen(process);
  EXPECT_TRUE(holds(seen, "signal 2\r\n"));
  EXPECT_EQ(seen.find("signal 2\r\n"), seen.rfind("signal 2\r\n")) << seen;
}

TEST_F(Signals, RunStopsAndContinuesWithTheJob) {
  for (const int direction : {1, -1}) {
    Process process(under_run({ACTOR, "signals"}));
    process.await("ready");
    kill(direction * process.pid(), SIGTSTP);
    EXPECT_EQ(process.await_change(), "stopped " + std::to_string(SIGTSTP));
    kill(direction * process.pid(), SIGCONT);
    kill(process.pid(), SIGUSR2);
    EXPECT_EQ(process.finish().ending, "exit 0");
  }
}

TEST_F(Signals, RunGoesOnIfTheJobIgnoresCtrlZ) {
  Process process(under_run(shell("trap '' TSTP; exec \"$0\" signals") + Words{ACTOR}));
  process.await("ready");
  kill(-process.pid(), SIGTSTP);
  kill(process.pid(), SIGUSR2);
  EXPECT_EQ(process.await_change(), "exit 0");
}

TEST_F(Signals, AreServedWhileNobodyReads) {
  Process process(under_run(shell("exec yes >&2")));
  process.await("y\n");
  kill(process.pid(), SIGTERM);
  EXPECT_EQ(process.await_change(), killed_by(SIGTERM));
}

TEST_F(Signals, KillingRunLeavesNoJob) {
  Process process(under_run(shell("trap '' TERM; echo $$; exec sleep 600")));
  const pid_t job = std::stoi(process.await("\n"));
  kill(process.pid(), SIGKILL);
  EXPECT_NO_THROW(await_end_of(job));
}

TEST_F(Preload, KeepsTheUsersAndAddsTheGuardOnce) {
  const Words job = Words{mpimedic, "exec"} + shell("echo \"$LD_PRELOAD\"");
  const std::string list = run(under_run(job), {{"LD_PRELOAD=" BYSTANDER}}).out;
  EXPECT_TRUE(list.starts_with(BYSTANDER ":")) << list;
  EXPECT_EQ(list.find("libmpimedic.so\n"), list.find("libmpimedic.so")) << list;
  EXPECT_TRUE(holds(list, "libmpimedic.so"));
}

TEST_F(Preload, WorksFromAnAwkwardDirectory) {
  const fs::path prefix = fs::current_path() / "a b:c";
  fs::create_directories(prefix / "bin");
  fs::create_directories(prefix / "lib");
  fs::copy(mpimedic, prefix / "bin");
  const Words command{prefix / "bin/mpimedic", "run", "--quiet", "cat", "/proc/self/maps"};
  expect_refusal(command, "exit 125", "cannot read the guard");

  fs::copy(guard, prefix / "lib");
  const Result result = run(command, {{"TMPDIR=" + fs::current_path().string()}});
  EXPECT_TRUE(holds(result.out, "a b:c/lib/libmpimedic.so"));
  EXPECT_EQ(result.err, "");
}

#ifdef ACTOR_ASAN
TEST_F(Preload, AProgramWithAddressSanitizerStarts) {
  EXPECT_EQ(same_as_without({ACTOR_ASAN, "state"}, {{"ASAN_OPTIONS=detect_leaks=0"}}).ending, "exit 0");
  EXPECT_EQ(same_as_without({"env", "ASAN_OPTIONS=detect_leaks=0", ACTOR_ASAN}).ending, "exit 0");
}
#endif

TEST_F(Report, IsPrivateAndWrittenWhenTheJobIsKilled) {
  std::ofstream("report.json") << "old";
  const Words job = shell(emit("error rank=1 cause=gpu-driver-error | caf\xe9") + "kill -KILL $$");
  EXPECT_EQ(run(under_run(job, {}), {{"MPIMEDIC_REPORT=report.json"}}).ending, killed_by(SIGKILL));
  EXPECT_EQ(fs::status("report.json").permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(std::distance(fs::directory_iterator("."), {}), 1);
  const auto report = read_report();
  EXPECT_EQ(report.at("schema"), 1);
  const auto& finding = report.at("findings").at(0);
  EXPECT_EQ(finding.at("cause"), "gpu-driver-error");
  EXPECT_EQ(finding.at("ranks"), "1");
  EXPECT_EQ(finding.at("fixes").at(0).at("verified"), false);
}

TEST_F(Report, ReplacesNoLinkFifoOrStream) {
  fs::create_symlink("report.json", "link");
  run(under_run({"true"}, {"--report=link"}));
  EXPECT_TRUE(fs::is_symlink("link"));
  EXPECT_EQ(read_report().at("findings").size(), 0U);

  ASSERT_EQ(mkfifo("fifo", 0600), 0);
  Process reader({"cat", "fifo"});
  run(under_run({"true"}, {"--report=fifo"}));
  EXPECT_TRUE(holds(reader.finish().out, "\"schema\": 1"));
  EXPECT_TRUE(fs::is_fifo("fifo"));

  const Words to_file = shell("\"$@\" >log; cat log") + Words{"sh"};
  EXPECT_TRUE(holds(run(to_file + under_run({"echo", "job"}, {"--report=/dev/stdout"})).out, "job\n{"));
}

TEST_F(Report, AFailureToWriteItIsNotSuccess) {
  fs::create_directory("gone");
  expect_refusal(under_run({"rmdir", "gone"}, {"--quiet", "--report=gone/r"}), "exit 125",
                 "cannot write the report");
}

TEST_F(Report, RequireGpuYieldsToTheJobsOwnStatus) {
  const Words options{"--require-gpu", "--report=report.json"};
  EXPECT_EQ(run(under_run(shell("exit 3"), options)).ending, "exit 3");
  EXPECT_EQ(run(under_run({"true"}, options)).ending, "exit 1");
  EXPECT_EQ(read_report().at("findings").at(0).at("confidence"), "possible");
}

TEST_F(Report, AnInnerSupervisorSharesTheRecords) {
  const Words job = shell(emit("summary rank=0 mpi=1 gpu=1 staged_calls=2 staged_bytes=16 | "));
  const Result result =
      run(under_run(Words{mpimedic, "exec", "--report=inner.json"} + job, {"--report=report.json"}));
  EXPECT_EQ(result.err, "mpimedic: staged 2 MPI calls (16 bytes) through host memory on rank 0\n");
  EXPECT_EQ(read_report("inner.json").at("gpu"), read_report().at("gpu"));
}

TEST_F(Wrapper, OfUnknownMakeGetsOnlyTheStandardOptions) {
  write_script("mpiexec", "[ $1 = --version ] || echo \"$@\"");
  EXPECT_TRUE(holds(run(under_run({"./mpiexec", "-n", "2", "app"})).out, "/mpimedic exec "));
  expect_refusal(under_run({"./mpiexec", "-d", "2", "app"}), "exit 125", "unknown option '-d'");
}

TEST_F(Wrapper, AJobScriptWithASimilarNameRunsOnceAsItIs) {
  write_script("mpirun.sh", "echo \"$@\" >>calls; cat calls");
  EXPECT_EQ(run(under_run({"./mpirun.sh", "-z", "input"})).out, "-z input\n");
}

TEST_F(Locate, GivesTheLineOrTheFunctionOrNothing) {
  std::string address;
  std::string line;
  std::istringstream(run({ACTOR, "address"}).out) >> address >> line;
  EXPECT_TRUE(holds(run({mpimedic, "locate", ACTOR, address}).out, "actor.cpp:" + line + " (main)\n"));

  ASSERT_EQ(run({"strip", "--strip-debug", "-o", "symbols", ACTOR}).ending, "exit 0");
  EXPECT_EQ(run({mpimedic, "locate", "symbols", address}).out, "main\n");

  ASSERT_EQ(run({"strip", "-o", "stripped", ACTOR}).ending, "exit 0");
  for (const char* object : {"stripped", "missing"}) {
    const Result result = run({mpimedic, "locate", object, address});
    EXPECT_EQ(result.out + result.err + result.ending, "exit 1");
  }
}

}  // namespace
}  // namespace cli_test
