#include "diagnose/job/ending.hpp"

#include <gtest/gtest.h>

#include <csignal>

#include "record/size_text.hpp"

namespace mpimedic::diagnose {
namespace {

std::string verdict_on(const RankEnding& ending) {
  const std::optional<Finding> finding = kill_finding(ending);
  return finding ? finding->cause + ' ' + std::string(name_of(finding->confidence)) : "nothing";
}

TEST(KillFinding, IsCertainOnlyOfASigkillThatTheKernelCounted) {
  EXPECT_EQ(verdict_on({.signal = SIGKILL, .oom = true}), "out-of-memory certain");
  EXPECT_EQ(verdict_on({.status = 137, .oom = true}), "out-of-memory likely");
  EXPECT_EQ(verdict_on({.signal = SIGKILL, .oom = false}), "killed possible");
  EXPECT_EQ(verdict_on({.signal = SIGKILL}), "killed possible");
  EXPECT_EQ(verdict_on({.signal = SIGKILL, .told = SIGTERM, .oom = false}), "nothing");
  EXPECT_EQ(verdict_on({.status = 137, .oom = false}), "nothing");
  EXPECT_EQ(verdict_on({.signal = SIGSEGV}), "nothing");
}

TEST(KillFinding, BlamesTheLimitOnlyIfItWasReached) {
  const auto summary = [](std::uint64_t peak) {
    return kill_finding({.signal = SIGKILL, .oom = true, .limit = 1 << 30, .peak = peak})
        .value_or(Finding{})
        .summary;
  };
  EXPECT_NE(summary(1 << 30).find("limit of 1 GiB"), std::string::npos);
  EXPECT_NE(summary(1 << 20).find("on the node"), std::string::npos);
}

TEST(SizeText, UsesPowersOf1024) {
  EXPECT_EQ(record::size_text(1023), "1023 bytes");
  EXPECT_EQ(record::size_text(8 << 20), "8 MiB");
  EXPECT_EQ(record::size_text(1536 << 20), "1.5 GiB");
  EXPECT_EQ(record::size_text(UINT64_MAX), "16777215 TiB");
}

}  // namespace
}  // namespace mpimedic::diagnose
