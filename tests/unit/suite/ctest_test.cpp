#include <gtest/gtest.h>

#include "launch/system/failure.hpp"
#include "suite/ctest/ctest_log.hpp"
#include "suite/ctest/ctest_options.hpp"
#include "suite/ctest/step_words.hpp"
#include "suite/modes/switches.hpp"

namespace mpimedic::suite {
namespace {

using launch::Command;

TEST(CtestOptions, AValueIsNoOption) {
  const Command words{"-R", "-N", "-j", "-C", "Debug", "-D", "A=1", "-T", "Test", "--no-tests=error",
                      "-E", ""};
  const CtestOptions options = read_ctest_options(words, "/");
  EXPECT_EQ(options.words, words);
  EXPECT_EQ(options.shared, (Command{"-C", "Debug"}));
}

TEST(CtestOptions, ThoseThatDoSomethingElseAreRefused) {
  for (const Command& words :
       {Command{"--show-only=json-v1"}, Command{"-T", "Build"}, Command{"-j", "-N"},
        Command{"--overwrite", "BuildName=x"}, Command{"-M", "continuous"}, Command{"-D"}})
    EXPECT_THROW(read_ctest_options(words, "/"), launch::Failure) << words.front();
}

TEST(CtestOutput, ListingsAndCommandLines) {
  EXPECT_EQ(listed_numbers("Test project /b\n  Test   #7: a #8: b\n  Test #120: \xff\n\nTotal Tests: 2\n"),
            (std::set<std::size_t>{7, 120}));
  const std::optional<StepWords> step = find_step_words(R"(/a\ b/mpimedic "test-step" "12" "/t" "x")");
  ASSERT_TRUE(step);
  EXPECT_EQ(step->number, 12U);
  EXPECT_EQ(step->test_command, R"("/t" "x")");
  EXPECT_FALSE(find_step_words(R"(/t "test-step" "x" "y")"));
}

TEST(CtestSettings, TheModulesEmptyUrlIsNone) {
  EXPECT_EQ(submit_url_in({{"SubmitURL", "http://"}}), "");
  EXPECT_EQ(submit_url_in({{"SubmitURL", "http://localhost/submit.php"}}), "http://localhost/submit.php");
}

TEST(Switches, SurviveTheWayToAStep) {
  for (const Mode mode : {Mode::host, Mode::native, Mode::staged}) {
    const std::vector<Setting> settings = settings_of(mode, {{mode, "EMPTY", ""}});
    const std::vector<Setting> read = unpacked(packed(settings));
    ASSERT_EQ(read.size(), settings.size());
    for (std::size_t i = 0; i < read.size(); ++i) EXPECT_EQ(read[i].value, settings[i].value);
    EXPECT_EQ(packed(read), packed(settings));
  }
}

TEST(Switches, TheUsersOldTpetraNameTakesThePlaceOfTheNew) {
  const std::vector<Setting> settings =
      settings_of(Mode::host, {parse_users_setting("HOST:TPETRA_ASSUME_CUDA_AWARE_MPI=OFF", "--set")});
  EXPECT_EQ(std::ranges::count(settings, "TPETRA_ASSUME_GPU_AWARE_MPI", &Setting::variable), 0);
  const auto old = std::ranges::find(settings, "TPETRA_ASSUME_CUDA_AWARE_MPI", &Setting::variable);
  ASSERT_NE(old, settings.end());
  EXPECT_EQ(old->value, "OFF");
}

}  // namespace
}  // namespace mpimedic::suite
