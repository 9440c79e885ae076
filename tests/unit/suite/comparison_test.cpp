#include "suite/compare/comparison.hpp"

#include <gtest/gtest.h>

#include <random>

#include "suite/clean_text.hpp"
#include "suite/write/writers.hpp"

namespace mpimedic::suite {
namespace {

// Of 500 suites whose times have a noise of 10%, those in which the second mode is called faster or slower.
int clear_verdicts(std::size_t tests, std::size_t attempts, double ratio) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> length(1, 1);
  std::lognormal_distribution<double> noise(0, 0.1);
  int clear = 0;
  for (int suite = 0; suite < 500; ++suite) {
    std::vector<TestTimes> times(tests);
    for (TestTimes& test : times) {
      const double seconds = length(random);
      for (std::size_t i = 0; i < attempts; ++i) {
        test.first.push_back(seconds * noise(random));
        test.second.push_back(seconds * ratio * noise(random));
      }
    }
    clear += compare_speed(times).is_clear() ? 1 : 0;
  }
  return clear;
}

TEST(Speed, NoiseIsSeldomTakenForADifference) {
  for (const std::size_t tests : {1, 2, 5, 40}) {
    for (const std::size_t attempts : {1, 3}) EXPECT_LE(clear_verdicts(tests, attempts, 1), 40) << tests;
  }
}

TEST(Speed, ARealDifferenceIsFound) {
  EXPECT_GE(clear_verdicts(40, 1, 0.8), 475);
  EXPECT_GE(clear_verdicts(1, 3, 0.5), 475);
}

TEST(Speed, OneRunOfOneTestDecidesNothing) {
  const Speed speed = compare_speed({{{1}, {9}}});
  EXPECT_FALSE(speed.noise_seconds);
  EXPECT_FALSE(speed.is_clear());
}

TestResult result_of(std::size_t number, const std::string& name, double seconds,
                     const std::string& id = "") {
  TestResult result{.number = number,
                    .name = name,
                    .directory = ".",
                    .verdict = id.empty() ? Verdict::passed : Verdict::failed,
                    .seconds = seconds};
  if (!id.empty()) result.findings.push_back({id, diagnose::Confidence::likely, "it broke", {}, {}, {}});
  return result;
}

TEST(Comparison, TimesComeFromTestsThatPassedInBoth) {
  const std::vector<ModeResult> modes{
      {Mode::host, "", true, {result_of(1, "a", 2), result_of(2, "b", 4), result_of(3, "c", 100)}},
      {Mode::native,
       "",
       true,
       {result_of(1, "a", 1), result_of(2, "b", 2), result_of(3, "c", 0.1, "crash")}}};
  const std::string text = Comparison(modes).speeds.at(0).text();
  EXPECT_TRUE(text.starts_with("native is faster, by 50.0%")) << text;
  EXPECT_TRUE(text.ends_with("6.00 s in host and 3.00 s in native, for the 2 tests that passed in both"))
      << text;
}

TEST(Comparison, TestsThatFailAlikeAreOneFinding) {
  std::vector<ModeResult> modes{{Mode::host, "", true}, {Mode::native, "", true}};
  for (ModeResult& mode : modes) mode.tests.push_back(result_of(1, "always", 1, "a-bug"));
  for (std::size_t number = 2; number <= 271; ++number) {
    modes[0].tests.push_back(result_of(number, "t" + std::to_string(number), 1));
    modes[1].tests.push_back(result_of(number, "t" + std::to_string(number), 1, "no-gpu-support"));
  }
  const Comparison comparison(modes);
  ASSERT_EQ(comparison.findings.size(), 2U);
  EXPECT_EQ(comparison.findings[0].summary, "270 tests fail in native, and pass in host. In t2: it broke");
  EXPECT_EQ(comparison.findings[0].evidence.size(), 270U);
  EXPECT_EQ(comparison.findings[1].summary, "test always fails in host and native: it broke");
  EXPECT_LT(std::ranges::count(comparison_text(comparison), '\n'), 80);
}

TEST(Comparison, ATestThatOneModeLacksShiftsNoOther) {
  const std::vector<ModeResult> modes{
      {Mode::host, "", true, {result_of(1, "b", 1)}},
      {Mode::native, "", true, {result_of(1, "a", 1, "bug"), result_of(2, "b", 1)}}};
  const Comparison comparison(modes);
  ASSERT_EQ(comparison.rows.size(), 2U);
  EXPECT_EQ(std::ranges::count_if(comparison.rows, &Row::differs), 0);
  EXPECT_NE(comparison_page(comparison, {}, "").find("no result"), std::string::npos);
}

TEST(CleanText, AnyBytesBecomeTextThatStaysAsItIs) {
  std::mt19937 random(1);
  const std::string_view bytes("a\n\r\0\x1b\xef\xbf\xbe\xbd\xc3\xa4\xff", 12);
  for (int round = 0; round < 2000; ++round) {
    std::string text(random() % 12, ' ');
    for (char& letter : text) letter = bytes[random() % bytes.size()];
    const std::string clean = clean_lines(text);
    EXPECT_EQ(clean_lines(clean), clean);
    EXPECT_EQ(clean.find_first_of(std::string_view("\0\r\x1b\xff", 4)), std::string::npos);
    EXPECT_EQ(clean.find("\xef\xbf\xbe"), std::string::npos);
    EXPECT_EQ(std::ranges::count(clean, '\n'), std::ranges::count(text, '\n'));
  }
}

}  // namespace
}  // namespace mpimedic::suite
