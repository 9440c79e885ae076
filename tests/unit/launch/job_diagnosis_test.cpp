// Which of several deaths, and of the output's guesses, is the cause.
#include "diagnose/job/job_diagnosis.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <csignal>

#include "launch/watch/adviser.hpp"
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

  void output_says(const std::string& cause, diagnose::Confidence confidence) {
    from_output.push_back({cause, confidence, "", {}, {}, {}});
  }

  // "CAUSE/CONFIDENCE/RANKS ... first=RANK"
  std::string causes() {
    const diagnose::JobFacts facts = fold.facts();
    adviser.learn_gpus(facts.gpus());
    const diagnose::JobDiagnosis diagnosis = diagnose::diagnose_job(
        facts, fold.positions().facts(), end,
        from_output.empty() ? adviser.findings_in(output, diagnose::live_clues(facts)) : from_output,
        [](const std::string& site) { return site; });
    std::string text;
    for (const diagnose::Finding& finding : diagnosis.findings)
      text += fmt::format("{}/{}/{} ", finding.cause, name_of(finding.confidence), finding.ranks.ranges());
    return text + (diagnosis.first_failure ? fmt::format("first={}", diagnosis.first_failure->rank) : "");
  }

  Fold fold;
  Adviser adviser;
  std::string output;
  diagnose::JobEnd end{.failed = true};
  std::vector<diagnose::Finding> from_output;
};

TEST_F(Deaths, TheClockAndNotTheOrderOfArrivalSaysWhoWasFirst) {
  crashes(0, 20, "stack-overflow", "certain");
  crashes(2, 10, "stack-overflow", "certain");
  hear("ended rank=1 signal=9 time=30 oom=0");
  EXPECT_EQ(causes(), "stack-overflow/certain/0,2 first=2");
}

TEST_F(Deaths, ARankThatIsKilledInsideMpiInitWouldHaveToldOfACrash) {
  fold = {};
  hear("attach rank=1 size=2 claims_gpu=0");
  hear("abort rank=1 call=MPI_Abort time=10 code=7");
  output = "bash: line 1: 18039 Segmentation fault      tool";
  EXPECT_NE(causes().find("stack-overflow/possible"), std::string::npos);
  hear("init rank=0");
  EXPECT_EQ(causes().find("stack-overflow"), std::string::npos);
}

TEST_F(Deaths, TheKernelRefusesIntelsSharedMemoryAsItDoesDeviceMemory) {
  hear("native rank=1 call=MPI_Send memory=managed gpus=4");
  output = "process_vm_readv: Bad address";
  EXPECT_EQ(causes(), "gpu-buffer-host-mpi/likely/1 ");
}

TEST_F(Deaths, MemoryThatTheCpuCanReadIsAtMostAGuess) {
  hear("native rank=1 call=MPI_Send memory=device gpus=2 readable=1");
  hear("native rank=1 call=MPI_Send memory=managed gpus=4 readable=1");
  EXPECT_EQ(causes(), "gpu-buffer-host-mpi/possible/1 ");
  output_says("mpi-usage-error", diagnose::Confidence::possible);
  EXPECT_EQ(causes(), "mpi-usage-error/possible/ ");
}

TEST_F(Deaths, ABadAddressMayBeAmdsManagedMemory) {
  hear("summary rank=1 mpi=1 gpu=1 gpus=2");
  output = "process_vm_readv: Bad address";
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
  output = "mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 9 (Killed).";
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
  output = "process_vm_readv failed: Bad address";
  EXPECT_EQ(causes(), "mpi-usage-error/likely/ first=0");
  hear("native rank=1 call=MPI_Send memory=device");
  EXPECT_TRUE(causes().starts_with("gpu-buffer-host-mpi/likely/1 ")) << causes();
}

TEST_F(Deaths, AGpuBufferIsNotBlamedForTheProgramsOwnAbort) {
  hear("native rank=1 call=MPI_Send memory=device");
  hear("abort rank=2 call=MPI_Abort time=10 code=1");
  EXPECT_EQ(causes(), "first=2");
}

TEST_F(Deaths, TheRulesReadLastWordsThatNeverReachedTheOutput) {
  hear("leaving rank=1 how=abort time=10 since=10");
  hear("last_output rank=1 time=9 | write failed: No space left on device");
  hear("abort rank=1 call=MPI_Abort time=10 code=1");
  EXPECT_NE(causes().find("disk-full/"), std::string::npos) << causes();
  EXPECT_NE(causes().find("program-gave-up/likely/1"), std::string::npos) << causes();
}

TEST_F(Deaths, AnExitWithStatusZeroTakesLastWordsBack) {
  hear("leaving rank=1 how=finalize time=10 since=10");
  hear("last_output rank=1 time=9 | ERROR: the tolerance was not met");
  hear("summary rank=1 mpi=1");
  hear("ended rank=1 status=5 time=30");
  EXPECT_EQ(causes(), "program-gave-up/likely/1 first=1");
  hear("leaving rank=1 how=success time=20 since=20");
  EXPECT_EQ(causes(), "first=1");
}

TEST_F(Deaths, AnExceptionForMemoryIsSureOnlyUnderALimit) {
  for (const auto& [limit, expected] :
       {std::pair{0, "program-gave-up/likely/1"}, {1 << 30, "out-of-memory/likely/1"}}) {
    hear(fmt::format("leaving rank=1 how=abort time=10 since=10 limit={}", limit));
    hear("last_output rank=1 time=9 | fatal: std::bad_alloc");
    hear("abort rank=1 call=MPI_Abort time=10 code=1");
    EXPECT_TRUE(causes().starts_with(expected)) << causes();
  }
}

TEST_F(Deaths, AFailedAllocationThatTheProgramGotOverDoesNotExcuseItsBug) {
  hear("leaving rank=1 how=signal time=10 since=10 limit=1000000");
  hear("no_memory rank=1 bytes=5000000 time=5 tried_again=1 limit=1000000");
  crashes(1, 10, "application-bug", "likely");
  EXPECT_EQ(causes(), "application-bug/likely/1 out-of-memory/possible/1 first=1");
}

TEST_F(Deaths, AnInvalidRankInAWorldOfOneMayBeTheLaunchersFault) {
  hear("mpi_error rank=0 call=MPI_Send error=MPI_ERR_RANK time=10 comm_size=1 world_size=1");
  EXPECT_EQ(causes(), "mpi-usage-error/possible/0 first=0");
}

TEST_F(Deaths, AFailedWaitIsATruncationOnceTheSenderHasShownIt) {
  hear("receive rank=1 call=MPI_Irecv comm=1 sender=0 receiver=1 tag=4 number=2 count=1 bytes=8");
  hear("mpi_error rank=1 call=MPI_Waitall error=MPI_ERR_IN_STATUS time=10 world_size=3");
  hear("sent rank=0 comm=1 sender=0 receiver=1 tag=4 number=1 count=9 bytes=72");
  hear("sent rank=0 comm=1 sender=0 receiver=1 tag=5 number=2 count=9 bytes=72");
  EXPECT_EQ(causes(), "mpi-usage-error/possible/1 first=1");
  hear("sent rank=0 comm=1 sender=0 receiver=1 tag=4 number=2 count=2 bytes=16");
  EXPECT_EQ(causes(), "mpi-usage-error/certain/1 first=1");
}

}  // namespace
}  // namespace mpimedic::launch
