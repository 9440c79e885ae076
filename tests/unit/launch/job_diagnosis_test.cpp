// Which of several deaths, and of the output's guesses, is the cause.
#include "diagnose/job/job_diagnosis.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <csignal>

#include "launch/watch/fold.hpp"

namespace mpimedic::launch {
namespace {

class Deaths : public testing::Test {
 protected:
  Deaths() {
    for (int rank = 0; rank < 3; ++rank) hear(fmt::format("attach rank={} size=3 claims_gpu=0", rank));
  }

  void hear(const std::string& body) {
    const std::optional<RankRecord> record = parse_record(body);
    if (!record) FAIL() << body;
    fold.add(*record);
  }

  void crashes(int rank, int time, const std::string& cause, const std::string& confidence, int fatal = 1) {
    hear(fmt::format("crash rank={} cause={} confidence={} signal=11 time={} fatal={} | text", rank, cause,
                     confidence, time, fatal));
  }

  void output_says(const std::string& cause, diagnose::Confidence confidence, const std::string& line = "") {
    from_output.push_back({cause, confidence, "", {}, {{"", 1, line}}, {}});
  }

  // "CAUSE/CONFIDENCE/RANKS ... first=RANK"
  std::string causes() {
    const diagnose::JobDiagnosis diagnosis =
        diagnose::diagnose_job(fold.facts(), fold.positions().facts(), end, from_output,
                               [](const std::string& site) { return site; });
    std::string text;
    for (const diagnose::Finding& finding : diagnosis.findings)
      text += fmt::format("{}/{}/{} ", finding.cause, name_of(finding.confidence), finding.ranks.ranges());
    return text + (diagnosis.first_failure ? fmt::format("first={}", diagnosis.first_failure->rank) : "");
  }

  Fold fold;
  diagnose::JobEnd end{.failed = true};
  std::vector<diagnose::Finding> from_output;
};

TEST_F(Deaths, TheClockAndNotTheOrderOfArrivalSaysWhoWasFirst) {
  crashes(0, 20, "stack-overflow", "certain");
  crashes(2, 10, "stack-overflow", "certain");
  hear("ended rank=1 signal=9 time=30 oom=0");
  EXPECT_EQ(causes(), "stack-overflow/certain/0,2 first=2");
}

TEST_F(Deaths, TheKernelRefusesIntelsSharedMemoryAsItDoesDeviceMemory) {
  hear("native rank=1 call=MPI_Send memory=managed gpus=4");
  output_says("mpi-usage-error", diagnose::Confidence::possible, "process_vm_readv: Bad address");
  EXPECT_EQ(causes(), "gpu-buffer-host-mpi/likely/1 ");
}

TEST_F(Deaths, MemoryThatTheCpuCanReadIsAtMostAGuess) {
  hear("native rank=1 call=MPI_Send memory=device gpus=2 readable=1");
  hear("native rank=1 call=MPI_Send memory=managed gpus=4 readable=1");
  EXPECT_EQ(causes(), "gpu-buffer-host-mpi/possible/1 ");
  output_says("mpi-usage-error", diagnose::Confidence::possible, "MPI_ERR_RANK: invalid rank");
  EXPECT_EQ(causes(), "mpi-usage-error/possible/ ");
}

TEST_F(Deaths, ABadAddressMayBeAmdsManagedMemory) {
  hear("summary rank=1 mpi=1 gpu=1 gpus=2");
  output_says("gpu-buffer-host-mpi", diagnose::Confidence::possible, "process_vm_readv: Bad address");
  EXPECT_EQ(causes(), "mpi-usage-error/possible/ ");
}

TEST_F(Deaths, ACrashAfterAnotherRankHasGoneIsAConsequence) {
  hear("ended rank=1 signal=9 time=10 oom=1");
  crashes(0, 20, "application-bug", "likely");
  hear("ended rank=2 signal=9 time=30 oom=0");
  EXPECT_EQ(causes(), "out-of-memory/certain/1 first=1");
}

TEST_F(Deaths, ARankThatLeftEarlyIsNamedDespiteStatusZeroUnlessAllOthersFinished) {
  end.failed = false;
  hear("summary rank=1 mpi=1");
  hear("abort rank=1 call=exit time=10");
  EXPECT_EQ(causes(), "mpi-usage-error/likely/1 first=1");
  hear("summary rank=0 mpi=1");
  hear("summary rank=2 mpi=1");
  EXPECT_EQ(causes(), "");
}

TEST_F(Deaths, SurvivorsThatTheLauncherKillsAreNoFinding) {
  hear("summary rank=2 mpi=1");
  hear("ended rank=2 status=3 time=10");
  hear("ended rank=0 signal=9 time=20 oom=0");
  end.memory_kills_rose = true;
  output_says("out-of-memory", diagnose::Confidence::possible);
  EXPECT_EQ(causes(), "first=2");
}

TEST_F(Deaths, AKillThatTakesTheKeepersShowsInTheCgroupOfRun) {
  end.memory_kills_rose = true;
  EXPECT_EQ(causes(), "out-of-memory/likely/ ");
}

TEST_F(Deaths, AHandledFaultCountsOnlyIfTheRankExitsAtOnce) {
  crashes(1, 10, "stack-overflow", "certain", 0);
  EXPECT_EQ(causes(), "");
  crashes(0, 10, "shm-too-small", "certain", 0);
  hear("ended rank=0 status=1 time=60000000000");
  EXPECT_EQ(causes(), "first=0");
  hear("ended rank=1 status=1 time=20");
  EXPECT_EQ(causes(), "stack-overflow/likely/1 first=1");
}

TEST_F(Deaths, TheOutputKnowsWhyAnAssertionFailedButNotBetterThanTheStack) {
  crashes(1, 10, "application-bug", "likely");
  output_says("stack-overflow", diagnose::Confidence::likely);
  EXPECT_EQ(causes(), "application-bug/likely/1 first=1");
  output_says("gpu-out-of-memory", diagnose::Confidence::certain);
  EXPECT_EQ(causes(), "gpu-out-of-memory/certain/ application-bug/possible/1 first=1");
}

TEST_F(Deaths, ABadAddressIsAGpuBufferOnlyIfOneWasPassed) {
  crashes(0, 10, "mpi-internal-error", "possible");
  output_says("ucx-no-gpu-transport", diagnose::Confidence::likely, "process_vm_readv failed: Bad address");
  EXPECT_EQ(causes(), "mpi-usage-error/likely/ first=0");
  hear("native rank=1 call=MPI_Send memory=device");
  EXPECT_TRUE(causes().starts_with("gpu-buffer-host-mpi/likely/1 ")) << causes();
}

TEST_F(Deaths, AGpuBufferIsNotBlamedForTheProgramsOwnAbort) {
  hear("native rank=1 call=MPI_Send memory=device");
  hear("abort rank=2 call=MPI_Abort time=10 code=1");
  EXPECT_EQ(causes(), "first=2");
}

}  // namespace
}  // namespace mpimedic::launch
