#include "record/settings.hpp"

#include <gtest/gtest.h>

namespace mpimedic::record {
namespace {

TEST(Settings, SizesTakeUnitsInAnyCase) {
  EXPECT_EQ(parse_size("0"), 0U);
  EXPECT_EQ(parse_size("4k"), 4096U);
  EXPECT_EQ(parse_size("512MiB"), 512U << 20);
  EXPECT_EQ(parse_size("3GB"), std::size_t{3} << 30);
}

TEST(Settings, OtherSizesAreRefused) {
  for (const char* text :
       {"", "M", "-1", "1.5G", "4 M", "4X", "4Mx", "99999999999999999999", "17179869184G"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Settings, ModesAndSwitchesIgnoreCase) {
  EXPECT_EQ(parse_gpu_mode("Strict"), GpuMode::strict);
  EXPECT_EQ(parse_gpu_mode("AUTO"), GpuMode::automatic);
  EXPECT_EQ(parse_gpu_mode("staged"), std::nullopt);
  EXPECT_EQ(parse_switch("On"), true);
  EXPECT_EQ(parse_switch("0"), false);
  EXPECT_EQ(parse_switch("2"), std::nullopt);
}

}  // namespace
}  // namespace mpimedic::record
