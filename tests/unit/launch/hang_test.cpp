// From `wait` records to a deadlock, or to none.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "diagnose/finding_text.hpp"
#include "launch/watch/hang_watch.hpp"

namespace mpimedic::launch {
namespace {

using namespace std::chrono_literals;

std::string as_it_is(const std::string& site) { return site; }

class Hang : public testing::Test {
 protected:
  void hear(const std::string& body) {
    const std::optional<RankRecord> record = parse_record(body);
    if (!record) FAIL() << body;
    fold.add(*record);
  }

  // `keys` go first, and so override the others.
  void waits(int rank, int size, const std::string& call, const std::string& keys, int collectives = 0) {
    hear(fmt::format(
        "wait rank={} {} why=stall state=waiting ms=5000 call={} needs=all more=0 exact=1 threads=0 "
        "comms=1:{}:{}:{}: parts=0 | a.c:1",
        rank, keys, call, rank, size, collectives));
  }

  std::string verdict() const {
    const auto finding = diagnose::hang_finding(fold.facts(), as_it_is);
    return finding ? diagnose::finding_header(*finding) : "";
  }

  void both_receive(const std::string& keys_of_second) {
    waits(0, 2, "MPI_Recv", "pending=MPI_Recv:r:1:1:7:1 channels=1:1:7:0:1");
    waits(1, 2, "MPI_Recv", keys_of_second + " pending=MPI_Recv:r:1:0:7:1 channels=1:0:7:0:1");
  }

  PositionFold fold;
};

TEST_F(Hang, OnlyWholeCountsOfSingleThreadsProveACycle) {
  both_receive("whole=1");
  EXPECT_TRUE(verdict().starts_with("deadlock (certain), ranks 0-1")) << verdict();
  for (const char* doubt : {"exact=0", "threads=1", "parts=1", "channels=1:0:7:0", "channels=1:0:x:0:1"}) {
    both_receive(doubt);
    EXPECT_NE(verdict().find(" (possible), ranks 0-1"), std::string::npos) << doubt << ": " << verdict();
  }
}

TEST_F(Hang, MessagesLostInTheNetworkAreNoDeadlock) {
  both_receive("channels=1:0:7:1:1");
  EXPECT_TRUE(verdict().starts_with("hang (possible)")) << verdict();
  waits(0, 2, "MPI_Recv", "pending=MPI_Recv:r:1:1:7:1 channels=1:1:7:1:1");
  EXPECT_NE(verdict().find("there is no wait cycle"), std::string::npos) << verdict();
}

TEST_F(Hang, SendsCaughtInPassingAreNoDeadlock) {
  waits(0, 2, "MPI_Send", "why=signal ms=0 pending=MPI_Send:s:1:1:7:1 channels=1:1:7:1:0");
  waits(1, 2, "MPI_Send", "why=signal ms=0 pending=MPI_Send:s:1:0:7:1 channels=1:0:7:1:0");
  EXPECT_EQ(verdict(), "");
}

TEST_F(Hang, ABroadcastMayNeedOnlyTheRankThatIsStillComing) {
  waits(1, 3, "MPI_Recv", "pending=MPI_Recv:r:1:0:7:1 channels=1:0:7:0:1");
  waits(2, 3, "MPI_Init", "state=outside");
  waits(0, 3, "MPI_Bcast", "pending=MPI_Bcast:c:1:0:0:1", 1);
  EXPECT_TRUE(verdict().starts_with("hang (possible), ranks 0-1: rank 2 never arrived")) << verdict();
  waits(0, 3, "MPI_Barrier", "pending=MPI_Barrier:c:1:0:0:1", 1);
  EXPECT_TRUE(verdict().starts_with("deadlock (certain), ranks 0-1")) << verdict();
}

TEST_F(Hang, DifferentCollectivesWaitForEachOther) {
  waits(0, 2, "MPI_Barrier", "pending=MPI_Barrier:c:1:0:0:1", 1);
  waits(1, 2, "MPI_Allreduce", "pending=MPI_Allreduce:c:1:0:0:1", 1);
  EXPECT_TRUE(verdict().starts_with("deadlock (certain)")) << verdict();
  waits(0, 2, "MPI_Allreduce_c", "pending=MPI_Allreduce_c:c:1:0:0:1", 1);
  EXPECT_TRUE(verdict().starts_with("hang (possible)")) << verdict();
}

TEST_F(Hang, SoDoDifferentRoots) {
  waits(0, 2, "MPI_Bcast", "pending=MPI_Bcast:c:1:1:0:1", 1);
  waits(1, 2, "MPI_Bcast", "pending=MPI_Bcast:c:1:0:0:1", 1);
  EXPECT_TRUE(verdict().starts_with("deadlock (certain)") && verdict().ends_with("different roots, 1 and 0"))
      << verdict();
}

TEST_F(Hang, AWaitThatHasJustBegunIsNeitherAHangNorWork) {
  waits(0, 2, "MPI_Recv", "why=signal ms=0");
  waits(1, 2, "MPI_Recv", "why=signal ms=0 state=busy");
  EXPECT_EQ(verdict(), "");
  const std::vector<diagnose::Evidence> lines = diagnose::position_evidence(fold.facts(), as_it_is);
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_EQ(lines[0].text, "rank 0: inside MPI_Recv at a.c:1, after making progress within the last second");
  EXPECT_EQ(lines[1].text, "rank 1: making MPI calls, last MPI_Recv at a.c:1");
}

TEST_F(Hang, TwoWorldsProveNothing) {
  hear("attach rank=0 size=2");
  hear("attach rank=0 size=2");
  both_receive("whole=1");
  EXPECT_TRUE(verdict().starts_with("deadlock (possible)")) << verdict();
}

TEST_F(Hang, TenThousandRanksFillLessThanAScreen) {
  constexpr int size = 10'000;
  for (int rank = 0; rank < size; ++rank) {
    const int next = (rank + 1) % size;
    waits(rank, size, fmt::format("MPI_Recv{}", rank % 100),
          fmt::format("pending=MPI_Recv:r:1:{0}:7:1 channels=1:{0}:7:0:1", next));
  }
  const std::string text = diagnose::findings_text(
      {diagnose::hang_finding(fold.facts(), as_it_is).value_or(diagnose::Finding{})}, "");
  EXPECT_NE(text.find("a cycle of 10000 ranks"), std::string::npos) << text;
  EXPECT_LE(std::ranges::count(text, '\n'), 10);
  EXPECT_LE(text.size(), 24U * 100);
}

TEST_F(Hang, AJobIsHungOnlyOnceNoRankMoves) {
  HangWatch watch(10s, as_it_is);
  const auto look_at = [&](auto time) { return watch.look(fold, HangWatch::Clock::time_point(time)); };
  hear("attach rank=0 size=2");
  hear("moving rank=1");
  waits(0, 2, "MPI_Recv", "pending=MPI_Recv:r:1:1:7:1 channels=1:1:7:0:1");
  for (const auto time : {0s, 2s, 3s, 9s}) EXPECT_FALSE(look_at(time).finding);
  look_at(12s);
  EXPECT_TRUE(look_at(14s).finding && !watch.is_hung(fold));

  waits(1, 2, "MPI_Iprobe", "state=polling works=1");
  EXPECT_TRUE(!look_at(16s).finding && !watch.is_hung(fold));

  waits(1, 2, "MPI_Init", "state=outside");
  EXPECT_TRUE(!look_at(19s).finding && !watch.is_hung(fold));
  EXPECT_TRUE(look_at(20s).finding && watch.is_hung(fold));
  EXPECT_FALSE(look_at(30s).finding);
  hear("moving rank=0");
  EXPECT_TRUE(look_at(31s).is_over);
}

TEST_F(Hang, ARankThatFinishesMayJustHaveFreedTheOthers) {
  HangWatch watch(10s, as_it_is);
  const auto look_at = [&](auto time) { return watch.look(fold, HangWatch::Clock::time_point(time)); };
  hear("attach rank=0 size=2");
  hear("attach rank=1 size=2");
  hear("moving rank=1");
  waits(0, 2, "MPI_Recv", "pending=MPI_Recv:r:1:1:7:1 channels=1:1:7:0:1");
  for (const auto time : {0s, 20s, 22s}) look_at(time);
  hear("summary rank=1 mpi=1");
  EXPECT_TRUE(!look_at(30s).finding && !watch.is_hung(fold));
  EXPECT_TRUE(look_at(32s).finding && watch.is_hung(fold));
}

TEST_F(Hang, AnUnguardedRankMayBeAtWork) {
  HangWatch watch(10s, as_it_is);
  hear("attach rank=0 size=2");
  waits(0, 2, "MPI_Recv", "pending=MPI_Recv:r:1:1:7:1 channels=1:1:7:0:1");
  for (const auto time : {0s, 20s, 22s, 24s}) watch.look(fold, HangWatch::Clock::time_point(time));
  EXPECT_FALSE(watch.is_hung(fold));
}

// The file is 9.
TEST_F(Hang, OnlyAFileCallThatNeedsEveryRankProvesACycle) {
  const auto second_waits_in = [&](const std::string& call) {
    waits(1, 2, call, fmt::format("pending={}:c:9:0:0:1 comms=1:1:2:0:,9:1:2:1:MPI_File_open", call));
    return verdict();
  };
  waits(0, 2, "MPI_Barrier", "pending=MPI_Barrier:c:1:0:0:1 comms=1:0:2:1:,9:0:2:0:MPI_File_open");
  EXPECT_TRUE(second_waits_in("MPI_File_set_size").starts_with("deadlock (certain)")) << verdict();
  EXPECT_TRUE(second_waits_in("MPI_File_write_all").starts_with("deadlock (possible)")) << verdict();
  EXPECT_TRUE(verdict().ends_with("unless MPI_File_write_all is only slow")) << verdict();
  // The first rank has been through it.
  waits(0, 2, "MPI_Barrier", "pending=MPI_Barrier:c:1:0:0:1 comms=1:0:2:1:,9:0:2:1:MPI_File_open");
  EXPECT_TRUE(second_waits_in("MPI_File_set_size").starts_with("hang (possible)")) << verdict();
  hear("moving rank=0");
  EXPECT_NE(verdict().find("rank 0 never arrived (at work"), std::string::npos) << verdict();
}

// A job under a watch, whose clock the test sets.
class WatchedHang : public Hang {
 protected:
  void start(std::chrono::seconds hang_after, int size) {
    watch.emplace(hang_after, as_it_is);
    for (int rank = 0; rank < size; ++rank) hear(fmt::format("attach rank={} size={}", rank, size));
  }

  void pass(std::chrono::seconds time) {
    for (const auto end = now + time; now < end; now += 200ms) {
      const HangWatch::News news = watch->look(fold, now);
      if (news.finding) shown.push_back(news.is_only_a_wait ? "a wait" : finding_header(*news.finding));
      if (news.is_over) shown.emplace_back("over");
    }
  }

  void receives(int rank, int from, const std::string& keys) {
    waits(rank, 3, "MPI_Recv",
          fmt::format("{0} pending=MPI_Recv:r:1:{1}:7:1 channels=1:{1}:7:0:1", keys, from));
  }

  // As under --hang-after 10.
  void beat_for(std::chrono::seconds time, const std::vector<std::string>& starts) {
    for (; time > 0s; time -= 5s) {
      ranks_clock_ms += 5000;
      for (const std::string& start : starts)
        hear(fmt::format("{} clock_ms={} limit_ms=10000", start, ranks_clock_ms));
      pass(5s);
    }
  }

  std::optional<HangWatch> watch;
  HangWatch::Clock::time_point now;
  int ranks_clock_ms = 0;
  std::vector<std::string> shown;
};

TEST_F(WatchedHang, WithNoOptionADeadlockIsShownOnceItsLastRankHasWaitedForAMinute) {
  start(0s, 3);
  receives(0, 1, "why=precaution ms=60000");
  receives(1, 0, "why=precaution ms=32000");
  pass(28s);
  EXPECT_TRUE(shown.empty());
  receives(1, 0, "why=precaution ms=60000");
  pass(3s);
  ASSERT_EQ(shown.size(), 1U);
  EXPECT_TRUE(shown[0].starts_with("deadlock (certain), ranks 0-1")) << shown[0];
  receives(2, 0, "why=precaution ms=60000");
  hear("moving rank=2");
  pass(600s);
  EXPECT_EQ(shown.size(), 1U);
  EXPECT_FALSE(watch->is_hung(fold));
}

TEST_F(WatchedHang, WithNoOptionNothingElseIs) {
  start(0s, 3);
  receives(0, 2, "why=precaution ms=60000");
  receives(1, 0, "why=precaution ms=60000");
  pass(600s);
  receives(2, 1, "why=precaution ms=60000 threads=1");
  pass(600s);
  hear("moving rank=2");
  pass(600s);
  EXPECT_EQ(shown, std::vector<std::string>{});
}

TEST_F(WatchedHang, ALongerLimitDelaysTheKillAndNotTheReport) {
  start(300s, 2);
  for (const int rank : {0, 1}) receives(rank, 1 - rank, "why=precaution ms=60000");
  pass(240s);
  EXPECT_TRUE(shown.size() == 1 && !watch->is_hung(fold));
  for (const int rank : {0, 1}) receives(rank, 1 - rank, "ms=300000");
  pass(3s);
  EXPECT_TRUE(shown.size() == 1 && watch->is_hung(fold));
}

TEST_F(WatchedHang, ARankThatFallsSilentIsNotResponding) {
  for (const bool was_heard : {true, false}) {
    fold = {};
    shown.clear();
    start(10s, 2);
    if (was_heard) beat_for(20s, {"moving rank=0", "moving rank=1"});
    beat_for(5s, {"moving rank=0"});
    beat_for(5s, {"alive rank=0"});
    receives(0, 1, "ms=10000");
    beat_for(20s, {"alive rank=0"});
    ASSERT_EQ(shown.size(), 1U);
    EXPECT_TRUE(shown[0].starts_with("hang (possible): rank 1 is not responding")) << shown[0];
    EXPECT_TRUE(watch->is_hung(fold));
    beat_for(5s, {"alive rank=0", "moving rank=1"});
    EXPECT_TRUE(fold.facts().not_responding.empty() && !watch->is_hung(fold));
  }
}

TEST_F(WatchedHang, ASuspendedJobIsNot) {
  start(10s, 2);
  beat_for(10s, {"alive rank=0", "moving rank=1"});
  receives(0, 1, "ms=10000");
  for (const auto suspension : {3s, 20s, 9s, 9s, 9s, 3600s}) {
    pass(suspension);
    hear(fmt::format("alive rank=0 clock_ms={} limit_ms=10000", ranks_clock_ms + 4999));
    pass(2s);
    EXPECT_TRUE(fold.facts().not_responding.empty() && !watch->is_hung(fold));
    beat_for(5s, {"alive rank=0", "moving rank=1"});
  }
  EXPECT_EQ(shown, std::vector<std::string>{"a wait"});
}

TEST_F(WatchedHang, NorIsARankThatWasSuspendedWithRunAlone) {
  start(10s, 2);
  beat_for(10s, {"alive rank=0", "moving rank=1"});
  receives(0, 1, "ms=10000");
  // The first rank is on another node, and what it has said meanwhile comes all at once.
  for (const auto end = now + 600s; now < end; now += 5s)
    hear(fmt::format("alive rank=0 clock_ms={} limit_ms=10000", ranks_clock_ms += 5000));
  pass(6s);
  EXPECT_FALSE(watch->is_hung(fold));
  beat_for(30s, {"alive rank=0", "moving rank=1"});
  EXPECT_EQ(shown, std::vector<std::string>{"a wait"});
}

// Ranks that run random lists of sends, receives and barriers, over a network that takes its time.
class ModelJob {
 public:
  explicit ModelJob(unsigned seed) : random_(seed), ranks_(2 + seed % 4) {
    for (int i = 0; i < 12; ++i) {
      const int from = draw(size());
      const int to = (from + 1 + draw(size() - 1)) % size();
      const int tag = draw(2);
      ranks_[from].steps.push_back({draw(2) == 0 ? "MPI_Send" : "MPI_Ssend", to, tag});
      ranks_[to].steps.push_back({"MPI_Recv", from, tag});
      for (int rank = 0; i % 5 == 4 && rank < size(); ++rank)
        ranks_[rank].steps.push_back({"MPI_Barrier", 0, 0});
    }
    // So far it is a correct program.
    for (unsigned swaps = seed % 3; swaps > 0; --swaps) {
      std::vector<Step>& steps = ranks_[draw(size())].steps;
      std::swap(steps[draw(std::ssize(steps))], steps[draw(std::ssize(steps))]);
    }
    for (Rank& rank : ranks_) {
      rank.steps.push_back({"MPI_Finalize", 0, 0});
      enter(rank);
    }
  }

  int size() const { return static_cast<int>(ranks_.size()); }
  int draw(std::ptrdiff_t limit) { return static_cast<int>(random_() % limit); }
  std::size_t place_of(int rank) const { return ranks_[rank].at; }
  bool is_finished() const {
    return std::ranges::all_of(ranks_, [](const Rank& rank) { return rank.at + 1 == rank.steps.size(); });
  }

  void advance(int number) {
    Rank& rank = ranks_[number];
    const Step& step = rank.steps[rank.at];
    const Counts own = rank.channels[{step.peer, step.tag}];
    const Counts peers = ranks_[step.peer].channels[{number, step.tag}];
    const bool all_came =
        std::ranges::all_of(ranks_, [&](const Rank& other) { return other.barriers >= rank.barriers; });
    if (step.call == "MPI_Send" || (step.call == "MPI_Ssend" && peers.posted >= own.sent) ||
        (step.call == "MPI_Recv" && peers.sent >= own.posted) || (step.call == "MPI_Barrier" && all_came)) {
      ++rank.at;
      enter(rank);
    }
  }

  std::string record_of(int number) {
    Rank& rank = ranks_[number];
    const Step& step = rank.steps[rank.at];
    const Counts own = rank.channels[{step.peer, step.tag}];
    const char role = step.call == "MPI_Recv" ? 'r' : step.call == "MPI_Barrier" ? 'c' : 's';
    std::string channels;
    for (const auto& [key, counts] : rank.channels)
      channels += fmt::format("{}1:{}:{}:{}:{}", channels.empty() ? "" : ",", key.first, key.second,
                              counts.sent, counts.posted);
    return fmt::format(
        "wait rank={0} why=signal state=waiting ms=0 call={1} needs=all more=0 exact=1 threads=0 "
        "pending={1}:{2}:1:{3}:{4}:{5} comms=1:{0}:{6}:{7}: channels={8} parts=0",
        number, step.call, role, step.peer, step.tag,
        role == 'r'   ? own.posted
        : role == 's' ? own.sent
                      : rank.barriers,
        size(), rank.barriers, channels);
  }

 private:
  struct Step {
    std::string_view call;
    int peer, tag;
  };
  struct Counts {
    int sent = 0, posted = 0;
  };
  struct Rank {
    std::vector<Step> steps;
    std::size_t at = 0;
    int barriers = 0;
    std::map<std::pair<int, int>, Counts> channels;
  };

  static void enter(Rank& rank) {
    const Step& step = rank.steps[rank.at];
    if (step.call == "MPI_Barrier") ++rank.barriers;
    if (step.call == "MPI_Recv") ++rank.channels[{step.peer, step.tag}].posted;
    if (step.call.ends_with("end")) ++rank.channels[{step.peer, step.tag}].sent;
  }

  std::mt19937 random_;
  std::vector<Rank> ranks_;
};

TEST_F(Hang, AProofHoldsForReportsOfAnyAgeAndFindsEveryDeadlock) {
  int deadlocks = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    fold = {};
    ModelJob job(seed);
    std::map<int, std::size_t> reported_at;
    std::map<int, std::size_t> said_stuck_at;
    const auto report = [&](int rank) {
      hear(job.record_of(rank));
      reported_at[rank] = job.place_of(rank);
      const auto finding = diagnose::hang_finding(fold.facts(), as_it_is);
      if (!finding || finding->confidence != diagnose::Confidence::certain) return false;
      for (const int stuck : finding->ranks.members()) said_stuck_at.emplace(stuck, reported_at[stuck]);
      return true;
    };
    for (int turn = 0; turn < 1000; ++turn) {
      job.advance(job.draw(job.size()));
      if (turn < 100 && job.draw(6) == 0) report(job.draw(job.size()));
    }
    bool proven = false;
    for (int rank = 0; rank < job.size(); ++rank) proven = report(rank);
    ASSERT_EQ(proven, !job.is_finished());
    for (const auto& [rank, place] : said_stuck_at) ASSERT_EQ(job.place_of(rank), place);
    deadlocks += proven ? 1 : 0;
  }
  EXPECT_GT(deadlocks, 20);
  EXPECT_LT(deadlocks, 130);
}

}  // namespace
}  // namespace mpimedic::launch
