#include <gtest/gtest.h>

#include <algorithm>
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
    EXPECT_TRUE(profile->covers(Operation::bcast, Memory::pool, 1 << 20));
    EXPECT_EQ(profile->text("a comment"), profile_version_1);
  }
}

TEST(ProfileText, NothingOfADamagedOneIsTrusted) {
  for (std::size_t length = 0; length + 1 < profile_version_1.size(); ++length)
    EXPECT_FALSE(Profile::parse(profile_version_1.substr(0, length))) << length;
  for (const auto& [right, wrong] : {std::pair{"file 1", "file 2"},
                                     {"file 1", "file 3"},
                                     {"pool", "mapped"},
                                     {"1048576", "8388608"},
                                     {"1024", "1000"},
                                     {"isend", "ssend"},
                                     {"ranks 4", "ranks -4"}}) {
    std::string text(profile_version_1);
    EXPECT_FALSE(Profile::parse(text.replace(text.find(right), std::strlen(right), wrong))) << wrong;
  }
}

TEST(ProfileText, NamesAnyVendorButTheFirst) {
  Checkup checkup = two_ranks("mpich");
  EXPECT_TRUE(profile_of(checkup, "key").text("").starts_with("mpimedic-profile 2\n"));
  for (const record::GpuVendor vendor : record::gpu_vendors) {
    checkup.gpu_vendor = vendor;
    EXPECT_EQ(Profile::parse(profile_of(checkup, "key").text("")).value().vendor(), vendor);
  }
  std::string text = profile_of(checkup, "key").text("");
  EXPECT_FALSE(Profile::parse(text.replace(text.find("intel"), 5, "other")));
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
  EXPECT_EQ(steps(), "y---y-");
  checkup.native.table[{record::Scope::cross_node, small.memory, small.bytes, small.operation}] =
      checkup.native.table[small];
  checkup.staged.table[{record::Scope::cross_node, small.memory, small.bytes, small.operation}] =
      checkup.staged.table[small];
  checkup.native.table[{record::Scope::cross_node, large.memory, large.bytes, large.operation}] = {
      Result::crash};
  EXPECT_EQ(steps(), "y-----");
  std::erase_if(checkup.native.table,
                [](const auto& entry) { return entry.first.scope == record::Scope::cross_node; });
  checkup.native.table[small] = {Result::wrong_data};
  EXPECT_EQ(steps(), "------");
}

// Right at each size, and faster than the guard.
Checkup proven(Operation operation, const std::string& fields = "") {
  Checkup checkup = two_ranks("mpich", fields);
  for (const std::size_t bytes : {record::small_bytes, record::large_bytes, record::huge_bytes}) {
    const Cell cell = cell_of(operation, Memory::device, bytes);
    checkup.native.table[cell] = {Result::ok, "", {1, 1, 1}};
    checkup.staged.table[cell] = {Result::ok, "", {5, 5, 5}};
  }
  return checkup;
}

// As the guard reads it. 0 if no size is covered.
std::size_t largest_covered(const Checkup& checkup, Operation operation) {
  const Profile profile = Profile::parse(profile_of(checkup, "key").text("")).value();
  std::size_t largest = 0;
  for (std::size_t power = 8; power <= std::size_t{1} << 34; power *= 2) {
    for (const std::size_t bytes : {power - 1, power, power + 1})
      largest = profile.covers(operation, Memory::device, bytes) ? bytes : largest;
  }
  return largest;
}

TEST(ProfileOf, TheHugeCellSpeaksUpToTheNextChangeOfProtocol) {
  constexpr Operation isend = Operation::isend;
  EXPECT_EQ(largest_covered(proven(isend), isend), (1U << 30) - 1);
  EXPECT_EQ(largest_covered(proven(Operation::bcast), Operation::bcast), 8U << 20);
  for (const auto& [setting, largest] : {std::pair{"UCX_RNDV_FRAG_SIZE=host:512K,cuda:32m", (32U << 20) - 1},
                                         {"OMPI_MCA_btl_tcp_eager_limit=8388608", 8U << 20},
                                         {"UCX_RNDV_THRESH=4096", (1U << 30) - 1}}) {
    EXPECT_EQ(largest_covered(proven(isend, "variable=" + record::escaped(setting)), isend), largest)
        << setting;
  }
}

TEST(ProfileOf, AHugeCellCountsOnlyIfItAndTheSmallerOnesWereRight) {
  Checkup checkup = proven(Operation::isend);
  checkup.native.table[cell_of(Operation::isend, Memory::device, record::large_bytes)] = {Result::wrong_data};
  EXPECT_EQ(largest_covered(checkup, Operation::isend), record::small_bytes);
  checkup = proven(Operation::isend);
  checkup.native.table.erase(cell_of(Operation::isend, Memory::device, record::huge_bytes));
  EXPECT_EQ(largest_covered(checkup, Operation::isend), record::large_bytes);
}

TEST(ProfileOf, NoVectorPassesIfALargeOneIsSlow) {
  Checkup checkup = proven(Operation::vector);
  EXPECT_GT(largest_covered(checkup, Operation::vector), 0U);
  checkup.native.table[cell_of(Operation::vector, Memory::device, record::large_bytes)].nanoseconds = {1, 1,
                                                                                                       9};
  EXPECT_EQ(largest_covered(checkup, Operation::vector), 0U);
}

std::string stored(const std::string& name) { return record::read_file(STORED_FOLDER "/" + name); }

TEST(FirstRelease, ItsProfileOpensWholeAndSpeaksForNothingElse) {
  const std::string text = stored("profile-1.txt");
  const Profile profile = Profile::parse(text).value();
  const std::size_t comment = text.find("# ") + 2;
  EXPECT_EQ(profile.text(text.substr(comment, text.find('\n', comment) - comment)), text);
  EXPECT_TRUE(profile.covers(Operation::isend, Memory::pool, 1 << 20));
  EXPECT_FALSE(profile.covers(Operation::isend, Memory::pool, (1 << 20) + 1));
  EXPECT_FALSE(profile.covers(Operation::isend, Memory::mapped, 8));
  EXPECT_EQ(
      std::ranges::count_if(record::reductions, [&](auto reduction) { return profile.covers(reduction, 8); }),
      4);
}

TEST(FirstRelease, ItsSmallVectorsPassOnlyWithItsLargeOnes) {
  std::string text = stored("profile-1.txt");
  const std::string large = "pass vector pool 1048576\n";
  const Profile profile = Profile::parse(text.erase(text.find(large), large.size())).value();
  EXPECT_TRUE(profile.covers(Operation::vector, Memory::device, 1024));
  EXPECT_FALSE(profile.covers(Operation::vector, Memory::pool, 1024));
}

TEST(FirstRelease, ItsTimesWithoutAKernelAreNotHeldAgainstThoseWithOne) {
  const Baseline baseline = parse_baseline(stored("check-1.json"), "check-1.json");
  const Cell cell = cell_of(Operation::isend, Memory::managed);
  Table now{{cell, {.result = Result::ok, .nanoseconds = {1'000'000'000'000}}}};
  EXPECT_EQ(slower_cells(baseline, now).size(), 1U);
  now[cell].with_kernel = true;
  EXPECT_TRUE(slower_cells(baseline, now).empty());
}

TEST(FirstRelease, ItsSavedCheckOpensWholeAndIsComparedInItsOwnCells) {
  const Baseline baseline = parse_baseline(stored("check-1.json"), "check-1.json");
  EXPECT_EQ(baseline.table.size(), 120U);
  Checkup checkup = two_ranks("mpich");
  checkup.native.table = baseline.table;
  checkup.native.table[cell_of(Operation::isend, Memory::mapped)] = {Result::crash};
  checkup.native.table[cell_of(Operation::isend, Memory::pool, record::huge_bytes)] = {Result::crash};
  EXPECT_TRUE(regressions(baseline, checkup).empty());
  checkup.native.table[cell_of(Operation::isend, Memory::pool)] = {Result::crash};
  EXPECT_EQ(regressions(baseline, checkup).size(), 1U);
}

TEST(SavedCheck, AHugeCellHasStoppedWorkingOnlyIfItRan) {
  const Cell huge = cell_of(Operation::isend, Memory::host, record::huge_bytes);
  Baseline baseline;
  baseline.table[huge] = {Result::ok};
  Checkup checkup = two_ranks("mpich");
  EXPECT_TRUE(regressions(baseline, checkup).empty());
  checkup.native.table[huge] = {Result::crash};
  EXPECT_EQ(regressions(baseline, checkup).size(), 1U);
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

TEST(SavedCheck, AnotherVendorsCellsDoNotStandInForItsOwn) {
  const Baseline baseline = parse_baseline(saved_version_1, "night.json");
  Checkup checkup = two_ranks("mpich");
  checkup.native.table = baseline.table;
  EXPECT_TRUE(regressions(baseline, checkup).empty());
  checkup.gpu_vendor = record::GpuVendor::intel;
  EXPECT_EQ(regressions(baseline, checkup).size(), 1U);
  EXPECT_TRUE(regressions(parse_baseline(checkup_json(checkup), "x"), checkup).empty());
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
    const std::string line =
        Message(Task{.changes = {{.set = {value, ""}}, {.on = "1", .set = {"A=1"}}}}).line();
    EXPECT_EQ(line.find_first_of("\n'\"$`\\*;&|"), std::string::npos);
    const auto changes = Message(line).as<Task>().value().changes;
    ASSERT_EQ(changes.size(), 2U);
    EXPECT_EQ(changes[0].set, (std::vector<std::string>{value, ""}));
    EXPECT_EQ(changes[1].on, "1");
  }
}

}  // namespace
}  // namespace mpimedic::check::test
