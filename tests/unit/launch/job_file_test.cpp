#include "launch/line/job_file.hpp"

#include <gtest/gtest.h>

#include <random>

#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

// The new text, or the refusal.
std::string rewritten(const Grammar& grammar, Role kind, std::string_view text,
                      const Command& step = {"EXEC"}) {
  try {
    return JobFile(grammar, kind, "job", text).with_step([&](const ProgramSearch& /*search*/) {
      return step;
    });
  } catch (const Failure& failure) {
    return failure.what();
  }
}

TEST(JobFile, GetsAStepBeforeEachProgram) {
  EXPECT_EQ(rewritten(open_mpi_4, Role::line_file, "// a\n-n 1 a : b # c\n-x A\tb"),
            "-n 1 EXEC a : b \n-x A EXEC b\n");
  EXPECT_EQ(rewritten(intel_hydra, Role::line_file, "-genv A 1\n-n 1 \\\r\n a#1 : -n 2 b # : c\n"),
            "-genv A 1\n-n 1  EXEC a#1 : -n 2 EXEC b\n");
  EXPECT_EQ(rewritten(slurm_srun, Role::multi_prog, " # a\n0-1,3\ta '#' %t\n* b", {"/x y/50%"}),
            "0-1,3\t/x\\ y/50\\% a '#' %t\n* /x\\ y/50\\% b\n");
  EXPECT_EQ(rewritten(lsf_jsrun, Role::app_list, "2 : res : a x:y\n"), "2 : res : EXEC a x:y\n");
  EXPECT_EQ(rewritten(lsf_jsrun, Role::resource_file, "app 0 :a\n1 : {host: *} : app 0\n"),
            "app 0 :EXEC a\n1 : {host: *} : app 0\n");
}

TEST(JobFile, CarriageReturnsAloneEndLinesToo) {
  EXPECT_EQ(rewritten(slurm_srun, Role::multi_prog, "# two\r0 a\r1 b\r"), "0 EXEC a\n1 EXEC b\n");
}

TEST(JobFile, CountsRanksWhereItDecides) {
  EXPECT_EQ(
      JobFile(lsf_jsrun, Role::resource_file, "", "rank: 0, 2-3 : {host: 1}\nrank: 1: {host: 2}").ranks(), 4);
  EXPECT_EQ(JobFile(lsf_jsrun, Role::resource_file, "", "rank: 0: {host: 1}\n1 : {host: *}").ranks(),
            std::nullopt);
  EXPECT_EQ(JobFile(lsf_jsrun, Role::app_list, "", "1 : r : a\n2 : r : b").ranks(), 3);
  EXPECT_EQ(JobFile(spectrum_mpirun, Role::line_file, "", "-np 1 a\nb").ranks(), std::nullopt);
}

TEST(JobFile, TellsOfLabelsAskedForInside) {
  LaunchLine line;
  JobFile(mpich_hydra, Role::line_file, "", "-prepend-pattern %r> -n 1 a").tell_output(line);
  EXPECT_EQ(line.labels, Command{"%r>"});
}

TEST(JobFile, RefusesWhatItCannotRewrite) {
  EXPECT_TRUE(
      rewritten(mpich_hydra, Role::line_file, "# c\n-foo a").starts_with("job:2: unknown option '-foo'"));
  EXPECT_TRUE(contains(rewritten(mpich_hydra, Role::line_file, "-configfile job"), "another job file"));
  EXPECT_TRUE(contains(rewritten(mpich_hydra, Role::line_file, "a", {"/x y"}), "as one word"));
  EXPECT_TRUE(contains(rewritten(open_mpi_4, Role::line_file, std::string(1020, 'a')), "1022 bytes"));
  EXPECT_TRUE(
      contains(rewritten(slurm_srun, Role::multi_prog, "0 " + std::string(59'996, 'a')), "60000 bytes"));
  EXPECT_TRUE(contains(rewritten(slurm_srun, Role::multi_prog, "0 \n"), "no program"));
  EXPECT_TRUE(contains(rewritten(lsf_jsrun, Role::app_list, std::string(JobFile::most_lines, '\n') + 'a'),
                       "more than"));
  EXPECT_TRUE(contains(rewritten(lsf_jsrun, Role::app_list, "-n 1 a"), "COUNT : RESERVATION"));
}

TEST(JobFile, RandomTextGivesTheSameWithCarriageReturnsAndAByteOrderMark) {
  const Command pieces{"\n", "\n", " ", " ", "\t", "#", ":", "\\", "0", "-n", "app", "rank", "{", "-", ","};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string plain;
    std::string saved = "\xEF\xBB\xBF";
    for (auto count = random() % 16; count > 0; --count) {
      const std::string& piece = pieces[random() % pieces.size()];
      plain += piece;
      saved += piece == "\n" ? "\r\n" : piece;
    }
    for (const Role kind : {Role::line_file, Role::multi_prog, Role::app_list, Role::resource_file})
      ASSERT_EQ(rewritten(mpich_hydra, kind, saved), rewritten(mpich_hydra, kind, plain)) << plain;
  }
}

}  // namespace
}  // namespace mpimedic::launch
