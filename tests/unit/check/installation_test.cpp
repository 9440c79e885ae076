#include "check/launches/installation.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace mpimedic::check {
namespace {

TEST(Installation, CraysLibraryIsThatOfTheLoadedModule) {
  std::string prefix = std::filesystem::temp_directory_path() / "mpimedic-test-XXXXXX";
  ASSERT_NE(mkdtemp(prefix.data()), nullptr);
  std::filesystem::create_directory(prefix + "/lib");
  for (const char* name : {"libmpi_gnu_123.so.12", "libmpifort_gnu_123.so.12", "libmpi_gtl_hsa.so.0"})
    std::ofstream(prefix + "/lib/" + name).close();
  setenv("CRAY_MPICH_DIR", prefix.c_str(), 1);
  const std::vector<std::string> for_srun = libraries_beside("srun", &launch::slurm_srun);
  const std::vector<std::string> for_hydra = libraries_beside(prefix + "/bin/mpiexec", &launch::mpich_hydra);
  unsetenv("CRAY_MPICH_DIR");
  std::filesystem::remove_all(prefix);

  EXPECT_EQ(for_srun.at(0), "libmpi_gnu_123.so.12");
  EXPECT_EQ(for_srun.at(1), prefix + "/lib/libmpi_gnu_123.so.12");
  EXPECT_EQ(for_hydra.at(0), "libmpich.so.12");
}

}  // namespace
}  // namespace mpimedic::check
