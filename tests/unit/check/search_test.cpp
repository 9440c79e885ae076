#include "check/search/search.hpp"

#include <gtest/gtest.h>

#include <random>

#include "unit/check/made_up.hpp"

namespace mpimedic::check::test {
namespace {

Change setting(const std::string& name) { return {Change::Kind::set, name, "1"}; }

bool has(const Changes& changes, const std::string& name) {
  return std::ranges::count(changes, setting(name)) > 0;
}

Rerun machine_where(const std::function<bool(const Cell&, const Changes&)>& passes) {
  return [=](const std::vector<Cell>& cells, const Changes& changes) {
    CellRun run;
    for (const Cell& cell : cells)
      run.table[cell].result = passes(cell, changes) ? Result::ok : Result::crash;
    return run;
  };
}

TEST(Smallest, KeepsExactlyWhatIsNeededAndSavesLaunches) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Changes all;
    Changes needed;
    for (std::size_t count = 1 + random() % 40; all.size() < count;) {
      all.push_back(setting(std::to_string(all.size())));
      if (random() % 16 == 0) needed.push_back(all.back());
    }
    std::size_t launches = 0;
    const auto passes = [&](const Changes& changes) {
      ++launches;
      return std::ranges::all_of(needed, [&](const Change& change) { return has(changes, change.name); });
    };
    EXPECT_EQ(smallest(all, passes), needed);
    EXPECT_LE(launches, 7 + 16 * needed.size());
  }
}

class Search : public testing::Test {
 protected:
  const Cell host = cell_of(Operation::isend, Memory::host);
  const Cell message = cell_of(Operation::isend);
  const Cell put = cell_of(Operation::put);
  const Table before{{host, {Result::ok}}, {message, {Result::crash}}, {put, {Result::crash}}};
};

TEST_F(Search, CuresAddUp) {
  const SearchResult found =
      search({{"a", {setting("useless")}}, {"b", {setting("rma"), setting("extra"), setting("gpu")}}},
             {message, put}, before, machine_where([&](const Cell& cell, const Changes& changes) {
               return cell == host || (has(changes, "gpu") && (cell != put || has(changes, "rma")));
             }));
  ASSERT_EQ(found.cures.size(), 2U);
  EXPECT_EQ(found.cures.back().changes, (Changes{setting("gpu"), setting("rma")}));
  EXPECT_EQ(found.in_vain, std::vector<Changes>(1, {setting("useless")}));
  EXPECT_TRUE(found.uncured.empty());
}

TEST_F(Search, WhatBreaksAHostCellIsNoCure) {
  const auto passes = [&](const Cell& cell, const Changes& changes) {
    return (cell == host) != has(changes, "gpu");
  };
  const SearchResult found = search({{"a", {setting("gpu")}}}, {message, put}, before, machine_where(passes));
  EXPECT_TRUE(found.cures.empty());
  EXPECT_EQ(found.uncured.size(), 2U);
}

TEST_F(Search, AFailureThatDoesNotRepeatVerifiesNothing) {
  const SearchResult found = search({{"a", {setting("gpu")}}}, {message, put}, before,
                                    machine_where([](const Cell&, const Changes&) { return true; }));
  EXPECT_TRUE(found.cures.empty());
  EXPECT_EQ(found.intermittent.size(), 2U);
}

TEST_F(Search, ATransportIsTriedOnlyOnCellsThatJustMoveData) {
  std::vector<Cell> tried;
  const Rerun rerun =
      machine_where([&](const Cell& cell, const Changes&) { return tried.push_back(cell), false; });
  const std::vector<Remedy> remedies{{"a", {setting("no-ipc")}, true}};
  std::vector<Cell> failed{cell_of(Operation::vector), cell_of(Operation::iallreduce)};
  EXPECT_TRUE(search(remedies, failed, before, rerun).in_vain.empty());
  failed.push_back(put);
  EXPECT_EQ(search(remedies, failed, before, rerun).in_vain.size(), 1U);
  EXPECT_EQ(tried, std::vector{put});
}

TEST(Remedies, AreForTheVendorAtHand) {
  const auto tried = [](const std::string& mpi, const std::string& gpu) {
    const Circumstances known{{mpi, gpu, "ucx", "gpu-built", "gpu-on"}, {}};
    std::string text;
    for (const Remedy& remedy : remedies_for(Topic::gpu, known)) text += changes_text(remedy.changes) + '\n';
    return text;
  };
  for (const char* mpi : {"openmpi", "mpich", "intel", "mvapich", "cray"}) {
    for (const char* gpu : {"gpu:amd", "gpu:intel"}) {
      EXPECT_EQ(tried(mpi, gpu).find("cuda"), std::string::npos) << mpi;
      EXPECT_EQ(tried(mpi, gpu).find("CUDA"), std::string::npos) << mpi;
    }
  }
  EXPECT_TRUE(tried("intel", "gpu:intel").starts_with("export I_MPI_OFFLOAD=1\n"));
  EXPECT_EQ(tried("intel", "gpu:amd").find("I_MPI_OFFLOAD"), std::string::npos);
  EXPECT_TRUE(tried("mvapich", "gpu:amd").starts_with("export MV2_USE_ROCM=1"));
}

TEST(ShellLine, KeepsAValueAsText) {
  EXPECT_EQ(shell_line({Change::Kind::set, "TMPDIR", "/a b/$(c)"}), "export TMPDIR='/a b/$(c)'");
}

}  // namespace
}  // namespace mpimedic::check::test
