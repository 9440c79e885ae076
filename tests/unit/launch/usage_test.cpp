// From the ranks' records to the summary, the advice and the comparison of their collective calls.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "diagnose/usage/advice.hpp"
#include "diagnose/usage/totals.hpp"
#include "launch/watch/surroundings.hpp"
#include "launch/watch/usage_fold.hpp"
#include "launch/watch/verify_fold.hpp"
#include "record/cpu_set.hpp"

namespace mpimedic::launch {
namespace {

template <class AnyFold>
void add_record(AnyFold& fold, const std::string& body) {
  const std::optional<RankRecord> record = parse_record(body);
  if (!record) FAIL() << body;
  fold.add(*record);
}

// Two nodes of two ranks, for 10 s.
class Usage : public testing::Test {
 protected:
  void SetUp() override {
    add_record(fold, "attach rank=0 size=4");
    for (int rank = 0; rank < 4; ++rank) tells(rank, "");
  }

  // `keys` go first, and so override the others.
  void tells(int rank, const std::string& keys) {
    add_record(
        fold,
        fmt::format(
            "usage rank={} {}{}host=n{} samples=900 elapsed_us=10000000 mpi_us=1000000 threads=1 cpus={} "
            "running_us=10000000 peak=1073741824 node_memory=8589934592",
            rank, keys, keys.empty() ? "" : " ", rank / 2, rank % 2));
  }

  std::string advice() const {
    std::string text;
    for (const diagnose::Finding& one : diagnose::advice_on(fold.facts(), {}))
      text += one.cause + ": " + one.summary + '\n';
    return text;
  }

  UsageFold fold;
};

TEST_F(Usage, AGoodJobHasASummaryAndNoAdvice) {
  tells(0, "network=InfiniBand");
  tells(3, "mpi_us=2000000 peak=2147483648");
  EXPECT_EQ(diagnose::usage_text(fold.facts(), 11, false),
            "4 ranks on 2 nodes for 11.0 s; 12% in MPI (from 10% on rank 0 to 20% on rank 3); peak memory 3 "
            "GiB of 8 GiB on n1; "
            "messages by shared memory within nodes and InfiniBand between them");
  EXPECT_EQ(advice(), "");
}

TEST_F(Usage, SlowRanksThatHaveANodeToThemselves) {
  for (const int rank : {0, 1}) tells(rank, "mpi_us=8000000");
  EXPECT_EQ(advice(),
            "load-imbalance: the other ranks waited for ranks 2-3, and spreading the work evenly would save "
            "up to 35% of the "
            "time (3.5 s); "
            "that is every rank on n1, so that node may be slow\n");
}

TEST_F(Usage, ARankThatOthersProgramsKeepFromItsCpuIsNotBlamed) {
  for (const int rank : {0, 1, 2}) tells(rank, "mpi_us=6000000");
  tells(3, "mpi_us=0 running_us=4000000 queued_us=6000000");
  EXPECT_EQ(advice(), "");
}

TEST_F(Usage, RanksOnOneCpuOfOneNode) {
  for (const int rank : {2, 3}) tells(rank, "cpus=5 running_us=5000000 queued_us=5000000 idle_cpus=7");
  EXPECT_EQ(advice(),
            "cpu-oversubscribed: ranks 2-3 shared 1 CPU while 7 of the node stood idle, which cost 50% of "
            "the time (5.0 s) or more\n");
}

TEST_F(Usage, OnlyAConnectionBetweenTwoRanksIsATransport) {
  tells(0, "tcp=77:900000:1000:eth0 network_at_hand=InfiniBand");
  EXPECT_EQ(advice(), "");
  tells(2, "tcp=77:900000:1000:eth0");
  EXPECT_EQ(advice(), "");
  tells(2, "tcp=77:900000:1000:eth0 network_at_hand=InfiniBand");
  EXPECT_TRUE(advice().starts_with("slow-transport: messages between nodes went by TCP")) << advice();
}

TEST_F(Usage, SharedMemoryCountsOnce) {
  for (const int rank : {0, 1}) tells(rank, "peak=4294967296 shared=3221225472");
  EXPECT_EQ(advice(), "");
  for (const int rank : {0, 1}) tells(rank, "peak=4000000000");
  EXPECT_TRUE(advice().starts_with("memory-near-limit: the ranks on n0 used 93%")) << advice();
}

TEST(CpuSets, ReadAsTheyAreWritten) {
  std::mt19937 random(19);
  for (int round = 0; round < 200; ++round) {
    record::CpuSet cpus;
    for (int i = 0; i < round % 40; ++i) cpus.set(random() % (round % 2 == 0 ? 64 : cpus.size()));
    EXPECT_EQ(record::parse_cpus(record::cpus_text(cpus)), cpus) << record::cpus_text(cpus);
  }
}

class Collectives : public testing::Test {
 protected:
  void calls(int rank, int number, const std::string& own_and_expected) {
    add_record(fold, fmt::format("collective rank={} comm=1 size=3 number={} calls={} | a.c:1", rank, number,
                                 own_and_expected));
  }
  void ends(int rank, int count, int history) {
    add_record(fold,
               fmt::format("collectives_done rank={} comm=1 count={} history={}", rank, count, history));
  }
  std::string verdict() const {
    const auto findings = fold.findings([](const std::string& site) { return site; });
    return findings.empty() ? "" : findings.front().summary;
  }

  const std::string sum = "MPI_Allreduce:-1:MPI_SUM:4:7:MPI_INT",
                    most = "MPI_Allreduce:-1:MPI_MAX:4:7:MPI_INT";
  VerifyFold fold;
};

TEST_F(Collectives, ASilentRankCountsOnlyIfItHasComeSoFar) {
  calls(1, 9, most + ',' + sum);
  ends(1, 9, 100);
  ends(2, 8, 200);
  EXPECT_EQ(verdict(), "");
  ends(0, 9, 300);
  EXPECT_EQ(verdict(),
            "ranks disagree on the operation: rank 0 called MPI_Allreduce with MPI_SUM, but rank 1 called "
            "MPI_Allreduce with MPI_MAX at a.c:1");
}

TEST_F(Collectives, ALostRecordIsNoMismatch) {
  calls(1, 9, most + ',' + sum);
  for (int rank = 0; rank < 3; ++rank) ends(rank, 9, 100);
  EXPECT_EQ(verdict(), "");
}

TEST_F(Collectives, SilenceProvesNothingAfterATolerableDifference) {
  for (int rank = 0; rank < 3; ++rank)
    calls(rank, 1, rank == 0 ? "MPI_Bcast:0::4:0:MPI_BYTE" : "MPI_Bcast:0::4:7:MPI_INT");
  calls(0, 9, most + ',' + sum);
  for (int rank = 0; rank < 3; ++rank) ends(rank, 9, rank);
  EXPECT_EQ(verdict(), "");
}

TEST(LongNames, LoseTheirParametersAndThenTheirArguments) {
  using diagnose::short_name;
  EXPECT_EQ(short_name("Grid<3>::step(int)"), "Grid<3>::step(int)");
  EXPECT_EQ(short_name("Grid<3>::step(std::vector<double, std::allocator<double> > const&, int) const"),
            "Grid<3>::step(...) const");
  EXPECT_EQ(short_name("(anonymous namespace)::For<Policy<Kokkos::Serial, Kokkos::IndexType<long> >, "
                       "Functor>::operator()(int)"),
            "For<...>::operator()(...)");
  EXPECT_EQ(short_name("Stream<std::char_traits<char>, std::allocator<char>, Locked, 64>::operator<<()"),
            "Stream<...>::operator<<()");
}

TEST(Advice, ToUseRunIsLeftOutUnderRun) {
  diagnose::Finding finding{"x",
                            {},
                            "",
                            {},
                            {},
                            {{"run the job as `mpimedic run -- LAUNCHER ...`, which helps"},
                             {"run the job as `mpimedic run --gpu=stage -- LAUNCHER ...`, which stages"},
                             {"run the job as `mpimedic run --fix -- LAUNCHER ...`, which raises"}},
                            "run the job under `mpimedic run`, which knows; or look (here; or there)"};
  Surroundings({"a"}, nullptr, {.gpu = record::GpuMode::native, .pinned_limit = {}, .quiet = {}, .fix = true},
               {})
      .adapt(finding);
  ASSERT_EQ(finding.fixes.size(), 1);
  EXPECT_EQ(finding.fixes[0].text, "add the option `--gpu=stage`, which stages");
  EXPECT_EQ(finding.confirm, "look (here; or there)");
}

}  // namespace
}  // namespace mpimedic::launch
