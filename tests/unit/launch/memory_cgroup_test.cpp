// On directory trees that stand for /proc and /sys.
#include "launch/system/memory_cgroup.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace mpimedic::launch {
namespace {

class CgroupTree : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void put(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << '\n';
  }

  void member_of(const std::string& cgroups, const std::string& mounts) const {
    put("/proc/self/cgroup", cgroups);
    put("/proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }

  std::string facts() const {
    const std::optional<MemoryCgroup> cgroup = MemoryCgroup::own(root_);
    if (!cgroup) return "none";
    const std::optional<std::uint64_t> kills = cgroup->oom_kills();
    return "kills " + (kills ? std::to_string(*kills) : "unknown") + ", limit " +
           std::to_string(cgroup->use().limit) + ", peak " + std::to_string(cgroup->use().peak);
  }

  const std::string unified = "30 22 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";

 private:
  std::string root_ = std::filesystem::temp_directory_path() / "mpimedic-test-XXXXXX";
};

TEST_F(CgroupTree, VersionTwoTakesTheLimitAndPeakOfTheTightestAncestor) {
  member_of("0::/slurm/job:7/task", unified);
  put("/cg/slurm/memory.max", "9000");
  put("/cg/slurm/job:7/memory.max", "4000");
  put("/cg/slurm/job:7/memory.peak", "3990");
  put("/cg/slurm/job:7/task/memory.max", "max");
  put("/cg/slurm/job:7/task/memory.peak", "100");
  put("/cg/slurm/job:7/task/memory.events", "low 0\noom 5\noom_kill 2\noom_group_kill 1");
  EXPECT_EQ(facts(), "kills 2, limit 4000, peak 3990");
}

TEST_F(CgroupTree, VersionTwoClimbsToTheCgroupThatHasTheController) {
  member_of("0::/a/b", unified);
  put("/cg/a/b/cgroup.procs", "");
  EXPECT_EQ(facts(), "none");
  put("/cg/a/memory.events", "oom_kill 1");
  put("/cg/a/memory.max", "max");
  EXPECT_EQ(facts(), "kills 1, limit 0, peak 0");
}

TEST_F(CgroupTree, ACgroupNamespaceStartsAtTheMountPoint) {
  put("/cg/memory.events", "oom_kill 0");
  put("/cg/memory.max", "512");
  member_of("0::/", unified);
  EXPECT_EQ(facts(), "kills 0, limit 512, peak 0");
  member_of("0::/../other", unified);
  EXPECT_EQ(facts(), "none");
}

TEST_F(CgroupTree, VersionOneWinsWhereBothAreMounted) {
  member_of("5:cpu,cpuacct:/x\n4:memory:/job/step\n0::/",
            unified +
                "\n31 22 0:27 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n32 22 0:28 / /mem rw - cgroup cgroup "
                "rw,memory");
  put("/cg/memory.events", "oom_kill 9");
  put("/mem/job/step/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3");
  put("/mem/job/step/memory.limit_in_bytes", "9223372036854771712");
  put("/mem/job/step/memory.max_usage_in_bytes", "70");
  EXPECT_EQ(facts(), "kills 3, limit 0, peak 70");
  put("/mem/job/memory.limit_in_bytes", "800");
  put("/mem/job/memory.max_usage_in_bytes", "799");
  EXPECT_EQ(facts(), "kills 3, limit 800, peak 799");
}

TEST_F(CgroupTree, AContainerMountsOnlyItsOwnPart) {
  const std::string mounts =
      "31 22 0:28 /pods/a /wrong rw - cgroup cgroup rw,memory\n"
      "32 22 0:28 /pods/a\\134x2db /the\\040mount rw - cgroup cgroup rw,memory";
  member_of("4:memory:/pods/a\\x2db", mounts);
  put("/wrong/memory.oom_control", "oom_kill 9");
  // Before Linux 4.13.
  put("/the mount/memory.oom_control", "oom_kill_disable 0\nunder_oom 0");
  put("/the mount/memory.stat", "rss 5\nhierarchical_memory_limit 600");
  EXPECT_EQ(facts(), "kills unknown, limit 600, peak 0");
}

TEST_F(CgroupTree, MissingOrBrokenFilesGiveNothing) {
  EXPECT_EQ(facts(), "none");
  member_of("nonsense\n0::/a", " - cgroup2 ");
  EXPECT_EQ(facts(), "none");
}

}  // namespace
}  // namespace mpimedic::launch
