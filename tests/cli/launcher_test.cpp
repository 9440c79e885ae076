// The real command, guard and launcher together. `scripts/mpis with NAME` chooses the MPI; the GPU is
// simulated.
#include <csignal>

#include "cli/fixture.hpp"

namespace cli_test {
namespace {

const std::string staged_summary = "mpimedic: staged 2 MPI calls (8.0 kB) through host memory on ranks 0-1";

class Launcher : public InScratchDirectory {
 protected:
  void SetUp() override {
    InScratchDirectory::SetUp();
    const char* name = std::getenv("MPI_NAME");
    const char* launcher = std::getenv("MPIEXEC");
    if (name == nullptr || launcher == nullptr) FAIL() << "run this through scripts/mpis with NAME";
    mpiexec = launcher;
    rank = fs::path(BUILD_DIR) / "mpi" / name / "cli_rank";
    static const std::string banner = run({mpiexec, "--version"}).out;
    open_mpi = holds(banner, "Open");
    intel = holds(banner, "Intel");
  }

  Words ranks(int count, const Words& program) const {
    return Words{mpiexec, "-n", std::to_string(count)} + program;
  }

  // Open MPI gives the survivors of a failed job a second or two, which no test needs.
  const Conditions no_grace{{"OMPI_MCA_odls_base_sigkill_timeout=0", "PRTE_MCA_odls_base_sigkill_timeout=0"}};
  std::string mpiexec;
  std::string rank;
  bool open_mpi = false;
  bool intel = false;
};

void expect_only_the_summary(const Result& result) {
  EXPECT_EQ(result.ending, "exit 0");
  EXPECT_TRUE(holds(result.out, "received OK"));
  EXPECT_EQ(result.out.find("mpimedic"), std::string::npos) << result.out;
  const std::size_t second_line = result.err.find('\n') + 1;
  EXPECT_TRUE(holds(result.err.substr(0, second_line), " on 1 node for "));
  EXPECT_TRUE(result.err.substr(second_line).starts_with(staged_summary)) << result.err;
  EXPECT_EQ(result.err.find('\n', second_line), result.err.size() - 1) << result.err;
}

TEST_F(Launcher, StagesAndReports) {
  expect_only_the_summary(
      run(under_run(ranks(3, {rank, "device"}), {"--report", "report.json", "--require-gpu"})));
  EXPECT_EQ(read_report().at("findings"), nlohmann::json::array());
  EXPECT_EQ(read_report().at("gpu"),
            nlohmann::json::parse(
                R"({"staged_calls": 2, "staged_bytes": 8000, "native_calls": 0, "direct_calls": 0})"));
}

// Open MPI's launcher ignores them, and Hydra fails. Intel's does so with a status or by SIGPIPE, as it
// happens.
TEST_F(Launcher, WriteErrorsEndTheJobAsTheyDoAlone) {
  const Words to_full_device = shell("exec \"$@\" 2>/dev/full") + Words{"sh"};
  const Words job = ranks(1, shell("echo a >&2"));
  EXPECT_EQ(run(to_full_device + under_run(job)).ending == "exit 0",
            run(to_full_device + job).ending == "exit 0");
  EXPECT_EQ(run(to_full_device + under_run(ranks(2, {rank, "device"}), {})).ending, "exit 0");
}

TEST_F(Launcher, TheGuardsOwnLinesKillNoRank) {
  const Words to_closed_pipe = shell("mkfifo p$$; exec \"$@\" 3<>p$$ 2>p$$ 3<&-") + Words{"sh"};
  const Result result = run(ranks(2, to_closed_pipe + Words{mpimedic, "exec", rank, "device"}));
  EXPECT_EQ(result.ending, "exit 0");
}

TEST_F(Launcher, AScriptsOwnLogGetsNoRecords) {
  const Words to_log = shell("\"$@\" 2>>log") + Words{"sh"};
  for (const Words& job : {ranks(2, to_log + Words{rank, "device"}), to_log + ranks(2, {rank, "device"})}) {
    expect_only_the_summary(run(under_run(job, {})));
    EXPECT_EQ(fs::file_size("log"), 0U);
  }
}

TEST_F(Launcher, GuardsEveryProgramOfAnMpmdLine) {
  const Words job = ranks(1, {rank, "device", ":", "-n", "1", rank, "managed"});
  expect_only_the_summary(run(Words{mpimedic, "run", "--gpu=stage"} + job));
}

TEST_F(Launcher, NativeCountsWhatItPasses) {
  const Result result = run(under_run(ranks(2, {rank, "managed"}), {"--gpu=native", "--report=report.json"}));
  EXPECT_TRUE(holds(result.out, "received OK"));
  EXPECT_TRUE(holds(result.err, "in 2 calls on ranks 0-1 (managed memory: MPI_Recv, MPI_Send)\n"));
  EXPECT_EQ(read_report().at("gpu").at("native_calls"), 2);
  EXPECT_EQ(read_report().at("gpu").at("staged_calls"), 0);
}

TEST_F(Launcher, NativeNamesTheCallThatCrashed) {
  const Words job = ranks(1, {rank, "device", ":", "-n", "1", rank, "host"});
  const Result result = run(under_run(job, {"--gpu=native", "--report=report.json"}), no_grace);
  EXPECT_NE(result.ending, "exit 0");
  EXPECT_TRUE(holds(result.err, "on rank 0 (device memory: MPI_Send)\n"));
  EXPECT_EQ(read_report().at("gpu").at("native_calls"), 1);
}

TEST_F(Launcher, StrictNamesCallArgumentMemoryRankAndLine) {
  const Words job = ranks(1, {rank, "device", ":", "-n", "1", rank, "host"});
  const Result result = run(under_run(job, {"--quiet", "--gpu=strict", "--report=report.json"}), no_grace);
  EXPECT_NE(result.ending, "exit 0");
  const auto finding = read_report().at("findings").at(0);
  EXPECT_EQ(finding.at("cause"), "gpu-buffer-strict");
  EXPECT_EQ(finding.at("confidence"), "certain");
  const std::string summary = finding.at("summary");
  EXPECT_TRUE(holds(result.err, "mpimedic: rank 0: " + summary + '\n'));
  std::string place;
  std::istringstream(result.out.substr(result.out.find("rank.cpp:"))) >> place;
  for (const std::string& part : Words{"MPI_Send", "buf ", "device", place + ' '})
    EXPECT_TRUE(holds(summary, part));
}

TEST_F(Launcher, RequireGpuFailsAJobThatNeverUsedOne) {
  const Words options{"--require-gpu", "--report=report.json"};
  const Result result = run(under_run(ranks(2, {rank, "host"}), options));
  EXPECT_EQ(result.ending, "exit 1");
  EXPECT_TRUE(holds(result.err, "mpimedic: gpu-not-used (certain), ranks 0-1: "));
  EXPECT_EQ(read_report().at("findings").at(0).at("confidence"), "certain");
  EXPECT_EQ(run(under_run(ranks(2, {rank, "context"}), options)).ending, "exit 0");
  EXPECT_EQ(run(under_run(ranks(2, {rank, "brief"}), options)).ending, "exit 0");
}

TEST_F(Launcher, FindsRecordsBehindLabels) {
  const Words labels = open_mpi ? Words{"--tag-output", "--timestamp-output"} : Words{"-prepend-rank"};
  expect_only_the_summary(run(under_run(ranks(2, labels + Words{rank, "device"}), {})));
  const Words other = open_mpi ? Words{"--merge-stderr-to-stdout"} : Words{"-prepend-pattern", "%h %t %r> "};
  expect_only_the_summary(run(under_run(ranks(2, other + Words{rank, "device"}), {})));
}

TEST_F(Launcher, MayBeInsideAScript) {
  write_script("job", "\"$MPIEXEC\" -n 2 \"$1\" device && \"$MPIEXEC\" -n 2 \"$2\" exec \"$1\" device");
  const Result result = run(under_run({"./job", rank, mpimedic}, {}), {{"MPIMEDIC_REPORT=report.json"}});
  EXPECT_EQ(result.ending, "exit 0");
  EXPECT_TRUE(holds(result.err, "\nmpimedic: staged 4 MPI calls"));
  EXPECT_EQ(read_report().at("gpu").at("staged_bytes"), 16000);
}

TEST_F(Launcher, ExecAloneWritesAReportPerRank) {
  const Result result =
      run(ranks(2, {mpimedic, "exec", "--report=%r.json", "--require-gpu", rank, "device"}));
  EXPECT_EQ(result.ending, "exit 0");
  EXPECT_TRUE(holds(result.err, "mpimedic: staged 1 MPI call (4.0 kB) through host memory on rank 1"));
  for (const char* name : {"0.json", "1.json"})
    EXPECT_EQ(read_report(name).at("gpu").at("staged_bytes"), 4000);
}

// Here and below a brief rank reads all its input: Hydra dies of SIGPIPE if the job ends before that is sent.
TEST_F(Launcher, InputOutputAndStatusAreTheJobs) {
  const Words job =
      ranks(1, shell("read line; cat; echo \"$line\" \"$@\"; echo warning >&2") + Words{"sh", "a  b", "--"});
  EXPECT_EQ(same_as_without(job, {.input = "typed\n"}).out, "typed a  b --\n");
  EXPECT_EQ(run(under_run(ranks(1, shell("cat; exit 9"))), no_grace).ending,
            run(ranks(1, shell("cat; exit 9")), no_grace).ending);
}

TEST_F(Launcher, OnlyRanksArePreloadedAndKeepTheUsersPreload) {
  const Words job = ranks(1, shell("cat - /proc/self/maps; cat /proc/$PPID/maps >&2"));
  const Result result = run(under_run(job), {{"LD_PRELOAD=" BYSTANDER}});
  EXPECT_TRUE(holds(result.out, guard));
  EXPECT_TRUE(holds(result.out, "libcli_bystander"));
  EXPECT_TRUE(holds(result.err, "libcli_bystander"));
  EXPECT_FALSE(holds(result.err, "libmpimedic"));
}

TEST_F(Launcher, FindsTheProgramWhereTheLauncherWould) {
  for (const char* file : {"work/app", "work/only_here", "extra/app", "on_path/app"}) {
    write_script(file, std::string("cat; echo ") + file);
  }
  const std::string here = fs::current_path();
  const Conditions conditions{{"PATH=" + here + "/on_path:" + std::getenv("PATH")}};
  const auto found = [&](const Words& words) {
    return same_as_without(ranks(1, Words{"-wdir", here + "/work"} + words), conditions).out;
  };
  EXPECT_EQ(found({"./app"}), "work/app\n");
  EXPECT_EQ(found({"app"}), "on_path/app\n");
  if (open_mpi) {
    EXPECT_EQ(found({"only_here"}), "work/only_here\n");
  }
  if (open_mpi || intel) {
    EXPECT_EQ(found({"-path", here + "/extra", "app"}), "extra/app\n");
  }
}

TEST_F(Launcher, IsRecognisedBehindALinkOrAWrapper) {
  std::string file;
  std::istringstream(run(shell("command -v \"$MPIEXEC\"")).out) >> file;
  fs::create_symlink(file, "mpiexec");
  write_script("mpirun", "exec \"$MPIEXEC\" \"$@\"");
  Words launchers{"./mpirun"};
  // Hydra itself does not work through a link: it looks for its proxy beside it.
  if (open_mpi) launchers.emplace_back("./mpiexec");
  if (intel) launchers.push_back(fs::path(file).replace_filename("mpirun"));
  for (const std::string& launcher : launchers) {
    const Words own_option = open_mpi ? Words{"-x", "A=1"} : Words{"-genv", "A", "1"};
    const Result result =
        run(under_run(Words{launcher} + own_option + Words{"-n", "1"} + shell("cat; echo $A $LD_PRELOAD")));
    EXPECT_TRUE(result.out.starts_with("1 ") && result.out.ends_with("libmpimedic.so\n"))
        << launcher << result.err;
    EXPECT_EQ(run(under_run({launcher, "--frobnicate", "2", "true"})).ending, "exit 125");
  }
}

TEST_F(Launcher, NoSuchProgramIsSaidClearly) {
  const Result result = run(under_run(ranks(2, {"./missing"}), {}), no_grace);
  EXPECT_EQ(result.ending, "exit 127");
  EXPECT_TRUE(holds(result.err, "cannot run './missing': No such file or directory"));
  EXPECT_FALSE(holds(result.err, "never attached"));
}

TEST_F(Launcher, CtrlCEndsTheJobAndLeavesAReport) {
  const auto interrupt = [&](const Words& command) {
    Process process(command, {.environment = no_grace.environment, .terminal = true});
    process.await("ready ");
    process.type("\x03");
    return process.finish();
  };
  const Result alone = interrupt(ranks(2, {rank, "hang"}));
  const Result guarded = interrupt(under_run(ranks(2, {rank, "hang"}), {"--report=report.json"}));
  // Hydra's status after Ctrl-C depends on which of its processes notices first.
  if (open_mpi) {
    EXPECT_EQ(guarded.ending, alone.ending);
  }
  for (const char* second_signal : {"ctrl-c again", "Ctrl-C caught"}) {
    EXPECT_EQ(static_cast<bool>(holds(guarded.out, second_signal)),
              static_cast<bool>(holds(alone.out, second_signal)));
  }
  EXPECT_EQ(read_report().at("gpu").at("incomplete"), true);
}

TEST_F(Launcher, TheKeeperIsHeardAndTheLauncherSeesTheRanksOwnSignal) {
  // As it ends a job, a launcher may lose the ranks' output and its own message, but not its status.
  const Words to_log = shell("exec \"$@\" 2>>log") + Words{"sh"};
  for (const Words& keeper : {Words{}, Words{mpimedic, "exec", "--run-id=x"}}) {
    const Result result = run(ranks(2, to_log + keeper + Words{rank, "signalled"}), no_grace);
    const auto exits_with = [&](int status) { return result.ending == "exit " + std::to_string(status); };
    if (open_mpi) {
      EXPECT_TRUE(exits_with(128 + SIGVTALRM)) << result.ending;
    } else if (intel) {
      EXPECT_TRUE(holds(result.out + result.err, "SIGNAL: " + std::to_string(SIGVTALRM)));
    } else {
      // Hydra may OR the survivor's SIGKILL into the number.
      EXPECT_TRUE(exits_with(SIGVTALRM) || exits_with(SIGVTALRM | SIGKILL)) << result.ending;
    }
  }
  const std::string log = run({"cat", "log"}).out;
  EXPECT_TRUE(holds(log, " status=0 signal=" + std::to_string(SIGVTALRM) + " core=0 "));
  EXPECT_TRUE(holds(log, "mpimedic@x ended rank=1 "));
}

TEST_F(Launcher, RanksKeepTheirCpus) {
  const Words binding = open_mpi ? Words{"--bind-to", "core"} : Words{"-bind-to", "core"};
  EXPECT_TRUE(
      holds(same_as_without(ranks(1, binding + shell("cat; grep Cpus_allowed_list /proc/self/status"))).out,
            "Cpus"));
}

TEST_F(Launcher, KillingRunLeavesNoRank) {
  Process process(under_run(ranks(2, {rank, "hang"})), no_grace);
  const std::string& out = process.await("ready ");
  const pid_t first_rank = std::stoi(out.substr(out.find("ready ") + 6));
  kill(process.pid(), SIGKILL);
  EXPECT_NO_THROW(await_end_of(first_rank));
}

}  // namespace
}  // namespace cli_test
