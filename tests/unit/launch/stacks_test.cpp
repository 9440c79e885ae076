// From snapshots to merged stacks, and to what `inspect` makes of them.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "diagnose/finding_text.hpp"
#include "diagnose/hang/inspection.hpp"
#include "launch/process/record_filter.hpp"
#include "launch/scheduler/slurm_job.hpp"
#include "launch/watch/position_fold.hpp"
#include "launch/watch/stack_records.hpp"

namespace mpimedic::launch {
namespace {

using record::Activity;
using record::Change;

diagnose::Frame own_frame(const std::string& function, std::uint32_t line) {
  return {.function = function, .file = "a.c", .line = line, .owner = diagnose::Owner::program};
}

class Stacks : public testing::Test {
 protected:
  void add(int rank, const diagnose::Snapshot& snapshot) {
    RecordFilter filter({"x", {}}, [this](const RankRecord& record) {
      fold.add(record);
      return std::string();
    });
    std::string passed_on;
    filter.feed(snapshot_lines("x", rank, {}, snapshot, size), passed_on);
    EXPECT_EQ(passed_on, "");
  }

  void waits(int rank, const std::string& call, Change change = Change::none) {
    add(rank, {"node",
               100 + rank,
               Activity::blocked,
               "waiting in " + call,
               call,
               {{.function = call}, own_frame("main", 9)},
               "",
               change});
  }

  void computes(int rank, Change change) {
    add(rank,
        {"node", 100 + rank, Activity::computing, "computing", "", {own_frame("solve", 4)}, "", change});
  }

  diagnose::Inspection inspection() const {
    return judge_inspection(fold.facts(), std::chrono::seconds(3),
                            [](const std::string& site) { return site; });
  }

  std::string verdict() const {
    const diagnose::Inspection result = inspection();
    return result.finding ? diagnose::finding_header(*result.finding) : result.summary;
  }

  int size = 2;
  PositionFold fold;
};

TEST_F(Stacks, EveryRankIsInTheStackOfItsOwnFrames) {
  std::mt19937 random(18);
  diagnose::StackMerger merger;
  std::map<std::uint32_t, diagnose::RankSet> expected;
  for (int rank = 0; rank < 10'000; ++rank) {
    const std::uint32_t line = 1 + random() % 40 * (random() % 40);
    expected[line].insert(rank);
    merger.add(rank, {own_frame("solve", line), own_frame("main", 9)});
  }
  const std::vector<diagnose::Suspect> suspects{{.rank = 77}};
  const std::vector<diagnose::Stack> stacks = merger.take(suspects);
  ASSERT_EQ(stacks.size(), expected.size());
  for (const diagnose::Stack& stack : stacks)
    EXPECT_EQ(stack.ranks.ranges(), expected[stack.frames[0].line].ranges());
  EXPECT_TRUE(stacks.front().ranks.contains(77));
  const std::string text = diagnose::stacks_text(stacks);
  EXPECT_LE(std::ranges::count(text, '\n'), 8);
  EXPECT_LT(text.size(), 2000);
}

TEST_F(Stacks, OddAndLongNamesSurviveAsRecords) {
  const std::string odd = "operator| (a=b, \"c\")\n%";
  add(0, {"node",
          5,
          Activity::computing,
          "computing",
          "",
          {own_frame(odd, 1), own_frame(std::string(9000, '%'), 2)}});
  const std::vector<diagnose::Frame> frames = fold.facts().snapshots.at(0).frames;
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(frames[0].function, odd);
  EXPECT_TRUE(frames[1].function.ends_with("%..."));
  EXPECT_EQ(frames[1].line, 2);
}

TEST_F(Stacks, ARankThatOthersWaitForIsStuckUnlessItMovesOn) {
  waits(0, "MPI_Barrier");
  computes(1, Change::none);
  EXPECT_EQ(verdict(),
            "hang (possible): rank 1 is computing in solve, and has not moved on in 3 s, while rank 0 waits "
            "in MPI");
  computes(1, Change::data);
  EXPECT_TRUE(verdict().ends_with("so it may only be slow")) << verdict();
  computes(1, Change::place);
  EXPECT_EQ(verdict(), "the job is making progress on rank 1, while rank 0 waits in MPI");
}

TEST_F(Stacks, RanksThatAllComputeAreStuckOnlyIfNothingChanges) {
  computes(0, Change::data);
  computes(1, Change::none);
  EXPECT_FALSE(inspection().finding) << verdict();
  computes(0, Change::none);
  EXPECT_TRUE(verdict().starts_with("hang (possible): ranks 0-1 are computing")) << verdict();
}

TEST_F(Stacks, NothingIsConcludedFromSomeOfTheRanks) {
  size = 3;
  waits(0, "MPI_Barrier");
  waits(1, "MPI_Recv");
  EXPECT_TRUE(inspection().is_undecided) << verdict();
  waits(2, "MPI_Barrier");
  EXPECT_TRUE(verdict().starts_with("deadlock (possible)")) << verdict();
  EXPECT_TRUE(verdict().ends_with("rank 1 is waiting in MPI_Recv in main")) << verdict();
}

TEST(SlurmSteps, EachHasItsSrun) {
  const std::vector<SlurmStep> steps = parse_steps(
      "StepId=12.batch UserId=0\n   SrunHost:Pid=(null):0\n\nStepId=12.3 UserId=0 Name=a.b\n   "
      "SrunHost:Pid=login1:4711\n");
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[1].job + ' ' + steps[1].number + ' ' + steps[1].srun_host + ' ' + steps[1].srun_pid,
            "12 3 login1 4711");
}

}  // namespace
}  // namespace mpimedic::launch
