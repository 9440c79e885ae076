// From records to facts, and from facts to findings and words.
#include <gtest/gtest.h>

#include <climits>
#include <random>
#include <set>

#include "diagnose/job/job_findings.hpp"
#include "diagnose/job/job_summary.hpp"
#include "diagnose/report.hpp"
#include "launch/system/text.hpp"
#include "launch/watch/fold.hpp"

namespace mpimedic::launch {
namespace {

using diagnose::Confidence;
using record::GpuMode;
using Texts = std::vector<std::string>;

class Facts : public testing::Test {
 protected:
  void send(const std::string& event, int rank, const std::string& rest) {
    const std::string body = event + " rank=" + std::to_string(rank) + ' ' + rest;
    const std::optional<RankRecord> record = parse_record(body);
    if (!record) FAIL() << body;
    if (auto text = fold.add(*record)) shown.push_back(*text);
  }

  std::string summary(GpuMode mode = GpuMode::automatic) const {
    return diagnose::summary_text(fold.facts(), mode);
  }

  std::optional<Confidence> unused_gpu() const {
    const auto finding = diagnose::unused_gpu_finding(fold.facts());
    return finding ? std::optional(finding->confidence) : std::nullopt;
  }

  Fold fold;
  Texts shown;
};

TEST(RankSet, AgreesWithASet) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    diagnose::RankSet ranks;
    std::set<int> expected;
    for (unsigned i = 0; i < seed; ++i) ranks.insert(*expected.insert(static_cast<int>(random() % 40)).first);
    std::string text;
    for (const int rank : expected) {
      if (!expected.contains(rank - 1)) {
        text += (text.empty() ? "" : ",") + std::to_string(rank);
      } else if (!expected.contains(rank + 1)) {
        text += '-' + std::to_string(rank);
      }
    }
    ASSERT_EQ(ranks.ranges(), text);
    ASSERT_EQ(ranks.size(), expected.size());
  }
}

TEST(RankSet, PhraseFitsALine) {
  diagnose::RankSet ranks;
  ranks.insert(-1);
  EXPECT_EQ(ranks.phrase(), "");
  ranks.insert(INT_MAX);
  EXPECT_EQ(ranks.phrase(), "rank 2147483647");
  for (int rank = 0; rank < 2000; rank += 2) ranks.insert(rank);
  EXPECT_EQ(ranks.phrase(), "ranks 0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30,32,34,... (1001 in all)");
}

TEST_F(Facts, EqualTextsAreShownOnceAndFolded) {
  for (int rank = 4095; rank >= 0; --rank) send("error", rank, "cause=gpu-buffer-strict | refused");
  send("note", -1, "| alone");
  send("future-event", 0, "| skipped");
  EXPECT_EQ(shown, (Texts{"rank 4095: refused", "alone"}));
  EXPECT_EQ(diagnose::folded_texts(fold.facts()), Texts{"ranks 0-4095: refused"});
}

TEST_F(Facts, ManyTextsDoNotHideAnotherCause) {
  for (int rank = 0; rank < 100; ++rank)
    send("error", rank, "cause=gpu-driver-error | " + std::to_string(rank));
  send("error", 7, "cause=guard-out-of-memory | full");
  EXPECT_EQ(shown.size(), Fold::most_texts_per_cause + 1);
  EXPECT_EQ(diagnose::folded_texts(fold.facts()), Texts{"92 more gpu-driver-error errors not shown"});

  const auto findings = diagnose::error_findings(fold.facts());
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].ranks.ranges(), "0-99");
  EXPECT_EQ(findings[1].cause, "guard-out-of-memory");
  EXPECT_EQ(findings[1].confidence, Confidence::certain);
  EXPECT_EQ(findings[1].summary, "full");
}

TEST_F(Facts, SumsJobsThatRepeatRankNumbers) {
  for (const int rank : {0, 1, 0, 1}) {
    send("attach", rank, "size=2 claims_gpu=1 | MPI");
    send("summary", rank, "mpi=1 gpu=1 staged_calls=2 staged_bytes=800000 native_calls=0 | ");
  }
  const std::string staged = "staged 8 MPI calls (3.2 MB) through host memory on ranks 0-1";
  EXPECT_EQ(summary(GpuMode::stage), staged);
  EXPECT_TRUE(summary().starts_with(staged + "; this MPI claims GPU support, so `mpimedic check`"));
}

TEST_F(Facts, AJobWhoseMessagesAllWentDirectHasPassedGpuBuffers) {
  for (const int rank : {0, 1}) {
    send("attach", rank, "size=2 abi=mpich claims_gpu=1 | MPI");
    send("summary", rank, "mpi=1 gpu=0 staged_calls=0 direct_calls=3 | ");
  }
  const std::string direct = "served 6 MPI calls by direct copies on ranks 0-1";
  EXPECT_EQ(summary(GpuMode::stage), direct);
  EXPECT_TRUE(summary().starts_with(direct + "; this MPI claims GPU support, so `mpimedic check`"));
  EXPECT_EQ(unused_gpu(), std::nullopt);
}

TEST_F(Facts, TheMpisOwnSwitchIsNamedOnlyIfNoGpuBufferWasPassed) {
  send("attach", 0, "size=1 abi=mpich | MPI");
  send("summary", 0, "mpi=1 gpu=1 | ");
  EXPECT_TRUE(contains(summary(), "own switch"));
  send("native", 0, "call=MPI_Send memory=device");
  EXPECT_FALSE(contains(summary(), "own switch"));
}

TEST_F(Facts, AClaimAndASwitchCountOnlyForTheGpusInUse) {
  send("attach", 0, "size=1 abi=mpich claims_gpu=1 | MPI");
  send("summary", 0, "mpi=1 gpu=1 gpus=2 | ");
  EXPECT_FALSE(fold.facts().mpi_claims_gpu());
  EXPECT_TRUE(contains(summary(), "AMD's managed memory"));
  EXPECT_TRUE(summary().ends_with("switch: MPICH_GPU_SUPPORT_ENABLED=1 for LAMMPS"));
}

TEST_F(Facts, NativeCallsSurviveACrash) {
  send("attach", 0, "size=2");
  send("native", 0, "call=MPI_Send memory=device");
  send("native", 0, "call=MPI_Bcast memory=device");
  EXPECT_EQ(summary(GpuMode::native),
            "passed GPU buffers straight to MPI in at least 2 calls on rank 0 (device memory: MPI_Bcast, "
            "MPI_Send); 2 of 2 ranks did not report their totals");
  EXPECT_EQ(unused_gpu(), std::nullopt);
}

TEST_F(Facts, ConfidenceInAnUnusedGpuFollowsWhoReported) {
  EXPECT_TRUE(contains(summary(), "no MPI call was seen"));
  EXPECT_EQ(unused_gpu(), Confidence::possible);
  send("attach", 0, "size=2");
  send("summary", 0, "mpi=1 gpu=0");
  EXPECT_EQ(unused_gpu(), Confidence::likely);
  send("attach", 1, "size=2");
  send("summary", 1, "mpi=1 gpu=0");
  EXPECT_EQ(unused_gpu(), Confidence::certain);
  EXPECT_EQ(summary(), "");
  send("summary", -1, "mpi=0 gpu=1");
  EXPECT_EQ(unused_gpu(), std::nullopt);
}

TEST_F(Facts, AnInitialisedDriverLeavesDoubtAboutAnUnusedGpu) {
  send("attach", 0, "size=1");
  send("summary", 0, "mpi=1 gpu=0 driver=1");
  EXPECT_EQ(unused_gpu(), Confidence::likely);
}

TEST_F(Facts, AGpuJobThatPassedNoBufferIsToldOfTheMpisOwnSwitch) {
  send("attach", 0, "size=1 abi=mpich");
  send("summary", 0, "mpi=1 gpu=1");
  EXPECT_TRUE(contains(summary(), "MPICH_GPU_SUPPORT_ENABLED=1"));
  EXPECT_FALSE(contains(summary(GpuMode::native), "MPICH_GPU_SUPPORT_ENABLED=1"));
}

TEST_F(Facts, ARefusedBufferIsNotCalledAbsent) {
  send("attach", 0, "size=1");
  send("error", 0, "cause=gpu-buffer-strict | refused");
  send("summary", 0, "mpi=1 gpu=1");
  EXPECT_EQ(summary(GpuMode::strict),
            "staged nothing; the guard failed MPI calls on rank 0 (gpu-buffer-strict)");
}

TEST_F(Facts, ReportSurvivesInvalidUtf8) {
  send("error", 0, "cause=x | caf\xe9 \"q\"");
  const std::string json =
      diagnose::report_json({diagnose::error_findings(fold.facts()), {1, UINT64_MAX, 3}});
  EXPECT_TRUE(contains(json, "\"summary\": \"caf\xef\xbf\xbd \\\"q\\\"\"")) << json;
  EXPECT_TRUE(contains(json, "\"staged_bytes\": 18446744073709551615"));
}

}  // namespace
}  // namespace mpimedic::launch
