#include <gtest/gtest.h>

#include "check/judge/verdicts.hpp"
#include "unit/check/made_up.hpp"

namespace mpimedic::check::test {
namespace {

std::string verdict_of(const diagnose::Finding& finding) {
  return finding.cause + ' ' + std::string(name_of(finding.confidence));
}

std::string verdicts_of(const Verdicts& verdicts) {
  std::string text;
  for (const diagnose::Finding& finding : verdicts.findings) text += verdict_of(finding);
  return text;
}

// For an MPI that crashes on a device message.
std::string layer(const std::string& mpi, const std::string& library, const std::string& place = "",
                  const std::string& version = "", record::GpuVendor vendor = record::GpuVendor::nvidia) {
  Checkup checkup = two_ranks(mpi, place);
  checkup.gpu_vendor = vendor;
  checkup.native.library = record::read_fields<record::probe::Started>(library);
  checkup.native.version = version;
  checkup.native.table[cell_of(Operation::isend)].result = Result::crash;
  checkup.native.table[cell_of(Operation::isend, Memory::managed)].result = Result::ok;
  return verdict_of(layer_at_fault(checkup, checkup.native.failed_cells()));
}

TEST(LayerAtFault, OpenMpi) {
  const std::string over_ucx = "claims=1 built=1 switched_on=1 pml=ucx loaded=/lib/libucp.so.0";
  const std::string with_cuda = over_ucx + " loaded=/lib/ucx/libuct_cuda.so.0";
  EXPECT_EQ(layer("openmpi", "claims=0 built=0 switched_on=0 pml=ucx"), "gpu-buffer-host-mpi certain");
  EXPECT_EQ(layer("openmpi", "claims=1 built=1 switched_on=0 pml=ucx"), "gpu-support-disabled certain");
  EXPECT_EQ(layer("openmpi", over_ucx), "ucx-no-gpu-transport likely");
  for (const std::string list : {"sm,self,tcp", "rc,gdr_copy", "+5ecuda", "+5etcp,cuda_copy"})
    EXPECT_EQ(layer("openmpi", with_cuda, "variable=UCX_TLS=" + list), "ucx-no-gpu-transport certain")
        << list;
  for (const std::string list : {"rc,cuda", "sm,cuda_copy", "all", "+5etcp", "+5ecuda_ipc"})
    EXPECT_EQ(layer("openmpi", with_cuda, "variable=UCX_TLS=" + list), "gpu-buffer-host-mpi possible")
        << list;
  EXPECT_EQ(layer("openmpi", "claims=1 built=1 pml=ob1 loaded=/lib/libucp.so.0", "variable=UCX_TLS=sm"),
            "gpu-buffer-host-mpi possible");
}

TEST(LayerAtFault, TheMpichFamily) {
  const std::string gtl = "loaded=/opt/cray/libmpi_gtl_cuda.so.0";
  EXPECT_EQ(layer("cray", "claims=0"), "cray-gtl-missing certain");
  EXPECT_EQ(layer("cray", gtl), "gpu-support-disabled likely");
  EXPECT_EQ(layer("cray", gtl, "variable=MPICH_GPU_SUPPORT_ENABLED=1"), "gpu-buffer-host-mpi likely");
  const std::string off = "variable=MPIR_CVAR_ENABLE_GPU=0";
  EXPECT_EQ(layer("mpich", "claims=0", off, "MPICH configure: --with-cuda=/cuda\n"),
            "gpu-support-disabled certain");
  EXPECT_EQ(layer("mpich", "claims=0", off, "MPICH configure: --with-cuda=no\n"),
            "gpu-buffer-host-mpi certain");
}

TEST(LayerAtFault, Mvapich4HasASwitchOfItsOwn) {
  Checkup checkup = two_ranks("mvapich", "variable=MV2_USE_CUDA=1");
  checkup.setup.version = "4.1";
  checkup.native.table[cell_of(Operation::isend)].result = Result::crash;
  const auto finding = [&](const std::string& options) {
    checkup.native.version = "MVAPICH configure:   " + options + '\n';
    return layer_at_fault(checkup, checkup.native.failed_cells());
  };
  EXPECT_EQ(verdict_of(finding("--enable-romio")), "gpu-buffer-host-mpi certain");
  EXPECT_EQ(verdict_of(finding("--enable-cuda")), "gpu-support-disabled certain");
  EXPECT_NE(finding("--with-cuda=/cuda").summary.find("MVP_ENABLE_GPU is not 1"), std::string::npos);
}

TEST(LayerAtFault, SupportForOneVendorSaysNothingOfAnother) {
  using enum record::GpuVendor;
  EXPECT_EQ(layer("cray", "loaded=/opt/libmpi_gtl_cuda.so.0", "", "", amd), "cray-gtl-missing certain");
  EXPECT_EQ(layer("cray", "loaded=/opt/libmpi_gtl_hsa.so.0", "", "", amd), "gpu-support-disabled likely");
  EXPECT_EQ(layer("intel", "claims=0", "", "", intel), "gpu-support-disabled likely");
  EXPECT_EQ(layer("intel", "claims=0", "", "", amd), "gpu-buffer-host-mpi certain");
  EXPECT_EQ(layer("mvapich", "claims=0", "variable=MV2_USE_CUDA=1", "", amd), "gpu-support-disabled likely");
  const std::string off = "variable=MPIR_CVAR_ENABLE_GPU=0";
  EXPECT_EQ(layer("mpich", "", off, "MPICH configure: --with-cuda=/cuda\n", intel),
            "gpu-buffer-host-mpi certain");
  EXPECT_EQ(layer("mpich", "", off, "MPICH configure: --with-ze=/ze\n", intel),
            "gpu-support-disabled certain");
  const std::string with_rocm = "claims=0 pml=ucx loaded=/lib/ucx/libuct_rocm.so.0";
  EXPECT_EQ(layer("openmpi", with_rocm, "variable=UCX_TLS=sm,cuda", "", amd), "ucx-no-gpu-transport certain");
  EXPECT_EQ(layer("openmpi", with_rocm, "variable=UCX_TLS=sm,rocm", "", amd), "gpu-buffer-host-mpi possible");
  EXPECT_EQ(layer("openmpi", "claims=0 built=1", "variable=OMPI_MCA_accelerator=cuda", "", amd),
            "gpu-support-disabled certain");
}

TEST(LayerAtFault, MessagesThatTheCpuHasReadShowNoGpuSupport) {
  Checkup checkup = two_ranks("mpich");
  checkup.native.table[cell_of(Operation::isend)].result = Result::ok;
  checkup.native.table[cell_of(Operation::isend, Memory::device, record::large_bytes)].result = Result::crash;
  EXPECT_EQ(layer_at_fault(checkup, checkup.native.failed_cells()).cause, "gpu-unsupported-operation");
  checkup.native.cpu_reads_gpu = true;
  EXPECT_EQ(layer_at_fault(checkup, checkup.native.failed_cells()).cause, "gpu-buffer-host-mpi");
}

TEST(Gpus, TwoTilesOfOneCardAreTwoGpus) {
  const auto with_masks = [](const std::string& first, const std::string& second) {
    Checkup checkup = two_ranks("mpich");
    checkup.gpu_vendor = record::GpuVendor::intel;
    checkup.native.gpus[0] = checkup.native.gpus[1] =
        record::read_fields<record::probe::GpuFacts>("vendor=intel on_node=6 bus=1 device=0");
    checkup.survey.places[0].variable.push_back("ZE_AFFINITY_MASK=" + first);
    checkup.survey.places[1].variable.push_back("ZE_AFFINITY_MASK=" + second);
    return verdicts_of(judge_gpus(checkup));
  };
  EXPECT_EQ(with_masks("0.0", "0.1"), "");
  EXPECT_EQ(with_masks("0.0", "0.0"), "gpu-binding possible");
}

TEST(Gpus, TheProgramsVendorIsTriedAloneAndOtherwiseThoseOfTheNodeFirst) {
  using enum record::GpuVendor;
  const auto order = [](const std::string& fields) {
    return two_ranks("mpich", fields).survey.gpu_candidates({});
  };
  EXPECT_EQ(order(""), (std::vector{nvidia, amd, intel}));
  EXPECT_EQ(order("program_gpus=2 gpus_on_node=1"), std::vector{amd});
  EXPECT_EQ(order("gpus_on_node=4 mpi_gpus=2"), (std::vector{intel, nvidia, amd}));
  EXPECT_EQ(order("gpus_on_node=3 mpi_gpus=2"), (std::vector{amd, nvidia, intel}));
}

TEST(Surroundings, LockedMemoryMattersOnlyWithRdma) {
  EXPECT_EQ(verdicts_of(judge_surroundings(two_ranks("mpich", "limit=memlock=65536 rdma=0"))), "");
  EXPECT_EQ(verdicts_of(judge_surroundings(two_ranks("mpich", "limit=memlock=8388608 rdma=1"))),
            "memlock-limit likely");
  EXPECT_EQ(verdicts_of(judge_surroundings(two_ranks("mpich", "limit=memlock=-1 rdma=1"))), "");
}

TEST(Surroundings, RanksCompeteOnlyWithinTheirCpus) {
  const auto with_sets = [](const char* first, const char* second) {
    Checkup checkup = two_ranks("mpich");
    checkup.survey.places[0].cpus = first;
    checkup.survey.places[1].cpus = second;
    return verdicts_of(judge_surroundings(checkup));
  };
  EXPECT_EQ(with_sets("1", "01"), "");
  EXPECT_EQ(with_sets("01", "11"), "");
  EXPECT_EQ(with_sets("01", "01"), "cpu-oversubscribed certain");
}

TEST(Gpus, WhatTheRanksSee) {
  const auto seeing = [](const std::string& first, const std::string& second, const std::string& present) {
    Checkup checkup = two_ranks("mpich");
    const std::string start = "vendor=nvidia on_node=" + present + ' ';
    checkup.native.gpus = {{0, record::read_fields<record::probe::GpuFacts>(start + first)},
                           {1, record::read_fields<record::probe::GpuFacts>(start + second)}};
    return verdicts_of(judge_gpus(checkup));
  };
  EXPECT_EQ(seeing("bus=1", "bus=2", "4"), "");
  EXPECT_EQ(seeing("bus=1", "bus=1", "1"), "");
  EXPECT_EQ(seeing("bus=1", "bus=1", "4"), "gpu-binding possible");
  EXPECT_EQ(seeing("bus=1", "problem=none code=100", "1"), "gpu-binding likely");
  EXPECT_EQ(seeing("problem=stub code=34", "problem=stub code=34", "0"), "");
  EXPECT_EQ(seeing("problem=stub code=34", "problem=stub code=34", "1"), "gpu-driver-mismatch likely");
}

}  // namespace
}  // namespace mpimedic::check::test
