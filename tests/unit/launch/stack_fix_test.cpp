#include "launch/rank/stack_fix.hpp"

#include <gtest/gtest.h>

#include "record/size_text.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::uint64_t mib = 1 << 20;
constexpr std::uint64_t no_limit = StackConditions::unlimited;

std::string planned(const StackConditions& conditions) {
  const StackPlan plan = plan_stack(conditions);
  return (plan.limit == no_limit ? "no limit" : record::size_text(plan.limit)) + ", threads " +
         record::size_text(plan.thread_stack) + (plan.held_back_by_hard_limit ? ", held back" : "");
}

TEST(StackPlan, RaisesAsFarAsTheHardLimitAndTheMemoryAllow) {
  EXPECT_EQ(planned({8 * mib, no_limit, 65536 * mib}), "4 GiB, threads 256 MiB");
  EXPECT_EQ(planned({8 * mib, no_limit, 2048 * mib}), "1 GiB, threads 256 MiB");
  EXPECT_EQ(planned({8 * mib, 32 * mib, 65536 * mib}), "32 MiB, threads 256 MiB, held back");
}

TEST(StackPlan, LowersNothing) {
  EXPECT_EQ(planned({8192 * mib, no_limit, 65536 * mib}), "8 GiB, threads 8 GiB");
  EXPECT_EQ(planned({1024 * mib, no_limit, 65536 * mib}), "4 GiB, threads 1 GiB");
  EXPECT_EQ(planned({no_limit, no_limit, 65536 * mib}), "no limit, threads 256 MiB");
}

TEST(StackPlan, KeepsThreadsAsTheyWereWhereAddressSpaceIsScarce) {
  EXPECT_EQ(planned({8 * mib, no_limit, 65536 * mib, true}), "4 GiB, threads 8 MiB");
  EXPECT_EQ(planned({no_limit, no_limit, 65536 * mib, true}), "no limit, threads 2 MiB");
}

}  // namespace
}  // namespace mpimedic::launch
