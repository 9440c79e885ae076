#include "launch/line/spectrum.hpp"

#include <gtest/gtest.h>

#include "launch/line/job_plan.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

// Words have | between them, since values hold spaces.
Command spectrum_job(const std::string& options) {
  const std::string line = "launcher|" + options + "|app|-M|-gpu";
  const auto pieces = split(line, "|");
  return {pieces.begin(), pieces.end()};
}

TEST(Spectrum, MergesIntoEverySpelling) {
  for (const auto& [before, after] : std::initializer_list<std::pair<const char*, const char*>>{
           {"-p4", "-M|-gpu|-p4"},
           {"-M|-async", "-M|-gpu -async"},
           {"-M-async", "-M-gpu -async"},
           {"-iM=-async", "-iM=-gpu -async"},
           {"--smpiargs|-x A=-gpu", "--smpiargs|-gpu -x A=-gpu"},
           {"--smpiargs=-async", "--smpiargs=-gpu -async"},
           {"--smpi=", "--smpi=-gpu"},
           {"--smpiargs=\"-async\"", "--smpiargs=\"-gpu -async\""},
           {"-M|-async -gpu", "-M|-async -gpu"},
           {"-M|-a -disable_gpu_hooks -b", "-M|-a -gpu -b"},
           {"-M|-gpu --disable_gpu_hooks", "-M|-gpu "},
           {"-M|-disable_gpu_hooks|-M|-async", "-M|-gpu|-M|-gpu -async"},
           {"-E|-M", "-M|-gpu|-E|-M"},
           {"--smpiargs=off", "--smpiargs=off"}}) {
    for (const Grammar* grammar : {&lsf_jsrun, &llnl_lrun}) {
      const Command merged = with_spectrum_flags(spectrum_job(before), *grammar, SpectrumFlag::gpu);
      EXPECT_EQ(merged, spectrum_job(after));
      EXPECT_EQ(with_spectrum_flags(merged, *grammar, SpectrumFlag::gpu), merged);
    }
  }
  EXPECT_EQ(with_spectrum_flags(spectrum_job("-n|2|-gpu"), spectrum_mpirun, SpectrumFlag::disable_gpu_hooks),
            spectrum_job("-n|2|-disable_gpu_hooks"));
  EXPECT_EQ(with_spectrum_flags(spectrum_job("-n2"), slurm_srun, SpectrumFlag::gpu), spectrum_job("-n2"));
}

TEST(Spectrum, TheUsersFlagStaysUnlessItDefeatsTheMode) {
  using enum record::GpuMode;
  const auto chosen = [](const std::string& options, record::GpuMode mode) {
    return choose_spectrum_flag(spectrum_job(options), lsf_jsrun, mode, true).flag;
  };
  EXPECT_EQ(chosen("-r1", native), SpectrumFlag::gpu);
  EXPECT_EQ(chosen("-p2|-M|-disable_gpu_hooks", native), SpectrumFlag::gpu);
  EXPECT_EQ(chosen("-n1|-a1", native), SpectrumFlag::disable_gpu_hooks);
  EXPECT_EQ(chosen("-p1|-M|-gpu", native), SpectrumFlag::none);
  EXPECT_EQ(chosen("-p2", automatic), SpectrumFlag::disable_gpu_hooks);
  EXPECT_EQ(chosen("-p2|-M|-gpu", automatic), SpectrumFlag::none);
  EXPECT_EQ(chosen("-p2|-M|-gpu", stage), SpectrumFlag::disable_gpu_hooks);
  EXPECT_EQ(chosen("-p2", strict), SpectrumFlag::none);
  EXPECT_EQ(chosen("-p1", strict), SpectrumFlag::disable_gpu_hooks);
}

TEST(Spectrum, APlanLeavesTheFlagsUnlessAsked) {
  EXPECT_EQ(plan_job({"jsrun", "-p1", "app"}, &lsf_jsrun, {"/m", {}, "7"}).command.at(1), "-p1");
}

}  // namespace
}  // namespace mpimedic::launch
