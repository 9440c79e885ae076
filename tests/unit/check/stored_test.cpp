#include <gtest/gtest.h>

#include <random>

#include "check/report/json.hpp"
#include "check/stored/profiles.hpp"
#include "launch/system/failure.hpp"
#include "unit/check/made_up.hpp"

namespace mpimedic::check::test {
namespace {

using record::Profile;

// Users keep such files, so these two texts must open for ever.
constexpr std::string_view profile_version_1 =
    "mpimedic-profile 1\n# a comment\nsetup 0123456789abcdef\nranks 4\nlarge-counts no\npass isend device "
    "1024\npass bcast "
    "pool 1048576\nend\n";
constexpr std::string_view saved_version_1 =
    R"({"schema": 1, "check_format": 1, "mpi": {"name": "MPICH 4", "library": "/l"},
  "cells": [{"operation": "isend", "memory": "device", "bytes": 1024, "result": "ok", "scope": "same-node", "seconds": 0.5}]})";

TEST(ProfileText, OpensAsWrittenAndAsAnEditorSavesIt) {
  std::string edited = "\xef\xbb\xbf";
  for (const char letter : profile_version_1)
    edited += letter == '\n' ? " \r\n" : std::string(1, static_cast<char>(std::toupper(letter)));
  for (const std::string_view text : {profile_version_1, std::string_view(edited)}) {
    const std::optional<Profile> profile = Profile::parse(text);
    ASSERT_TRUE(profile);
    EXPECT_TRUE(profile->passes(Operation::isend, Memory::device, record::step_for(9)));
    EXPECT_FALSE(profile->passes(Operation::isend, Memory::device, record::step_for(1025)));
    EXPECT_TRUE(profile->passes(Operation::bcast, Memory::pool, record::step_for(1 << 30)));
    EXPECT_EQ(profile->text("a comment"), profile_version_1);
  }
}

TEST(ProfileText, NothingOfADamagedOneIsTrusted) {
  for (std::size_t length = 0; length + 1 < profile_version_1.size(); ++length)
    EXPECT_FALSE(Profile::parse(profile_version_1.substr(0, length))) << length;
  for (const auto& [right, wrong] :
       {std::pair{"file 1", "file 2"}, {"1024", "1000"}, {"isend", "ssend"}, {"ranks 4", "ranks -4"}}) {
    std::string text(profile_version_1);
    EXPECT_FALSE(Profile::parse(text.replace(text.find(right), std::strlen(right), wrong))) << wrong;
  }
}

TEST(ProfileOf, PassesASizeOnlyIfItIsRightAndFasterEverywhere) {
  Checkup checkup = two_ranks("mpich");
  const Cell small = cell_of(Operation::isend);
  const Cell large = cell_of(Operation::isend, Memory::device, record::large_bytes);
  checkup.native.table = {{small, {Result::ok, "", {1, 9}}}, {large, {Result::ok, "", {9, 9, 1}}}};
  checkup.staged.table = {{small, {Result::ok, "", {5, 5}}}, {large, {Result::ok, "", {5, 5, 5}}}};
  const auto steps = [&] {
    std::string passed;
    for (std::size_t step = 0; step < record::size_steps.size(); ++step)
      passed += profile_of(checkup, "key").passes(Operation::isend, Memory::device, step) ? 'y' : '-';
    return passed;
  };
  EXPECT_EQ(steps(), "y---y");
  checkup.native.table[{record::Scope::cross_node, large.memory, large.bytes, large.operation}] = {
      Result::crash};
  EXPECT_EQ(steps(), "y----");
  checkup.native.table.erase(std::prev(checkup.native.table.end()));
  checkup.native.table[small] = {Result::wrong_data};
  EXPECT_EQ(steps(), "-----");
}

TEST(SavedCheck, OpensAndFindsWhatIsMuchSlower) {
  const Baseline baseline =
      parse_baseline("\xef\xbb\xbf" + std::string(saved_version_1) + "\r\n", "night.json");
  const Cell cell = cell_of(Operation::isend);
  EXPECT_TRUE(slower_cells(baseline, {{cell, {Result::ok, "", {1, 1'500'000'000}}}}).empty());
  EXPECT_EQ(slower_cells(baseline, {{cell, {Result::ok, "", {1, 2'500'000'000}}}}).size(), 1U);
  // A driver that has gone leaves its cells untested.
  EXPECT_EQ(regressions(baseline, two_ranks("mpich")).size(), 1U);
}

TEST(SavedCheck, OtherTextIsRefusedByItsCause) {
  const auto complaint = [](const std::string& text) -> std::string {
    try {
      parse_baseline(text, "x");
    } catch (const launch::Failure& failure) {
      return failure.what();
    }
    return "accepted";
  };
  EXPECT_NE(complaint(R"({"schema": 1})").find("not written by"), std::string::npos);
  EXPECT_NE(complaint(R"({"check_format": 2})").find("format"), std::string::npos);
  EXPECT_NE(complaint(std::string(1 << 20, '[')).find("nests"), std::string::npos);
  for (std::size_t length = 0; length < saved_version_1.size(); ++length)
    EXPECT_NE(complaint(std::string(saved_version_1.substr(0, length))), "accepted");
}

TEST(Messages, CarryAnyBytesAsPlainWords) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string value(random() % 20, '\0');
    for (char& byte : value) byte = static_cast<char>(random());
    const std::string line = Message("kind").add("key", value).add("key", "").line();
    EXPECT_EQ(line.find_first_of("\n'\"$`\\*;&|"), std::string::npos);
    EXPECT_EQ(Message::parse(line).all("key"), (std::vector<std::string>{value, ""}));
  }
}

}  // namespace
}  // namespace mpimedic::check::test
