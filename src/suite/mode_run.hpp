// One mode's run of ctest, in the folder OUTPUT/MODE.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>

#include "suite/compare/judge.hpp"
#include "suite/ctest/ctest_folder.hpp"
#include "suite/ctest/ctest_options.hpp"
#include "suite/ctest/ctest_process.hpp"
#include "suite/options.hpp"

namespace mpimedic::suite {

// What is the same for all modes.
struct SuitePlan {
  const SuiteOptions& options;
  std::string ctest;
  std::filesystem::path build;
  CtestOptions ctest_options;
  CtestSettings ctest_settings;
  std::string build_name;
  std::string last_failures{};  // if ctest is to run those again
};

std::filesystem::path ctest_folder_of(const std::filesystem::path& output, Mode mode);

// The members throw a launch::Failure.
class ModeRun {
 public:
  ModeRun(const SuitePlan& plan, Mode mode, const std::filesystem::path& output, CtestRunner& runner);
  ModeRun(const ModeRun&) = delete;
  ModeRun& operator=(const ModeRun&) = delete;
  ~ModeRun();

  // Fills `result` as far as ctest came, also if it then throws. While ctest runs, `on_progress` is called
  // whenever `result` has been brought up to date.
  void run(Judge& judge, ModeResult& result, const std::function<void()>& on_progress);
  void submit();

 private:
  struct Listing {
    std::string text;
    int status;
  };

  int call_ctest(const launch::Command& words, int output, int errors,
                 const std::function<void()>& meanwhile = {});
  int shown_output() const;
  void set_environment() const;
  Listing list_tests(const launch::Command& words, bool despite_interruption = false);
  void add_unfinished_tests(ModeResult& result, const std::vector<ListedTest>& index);
  std::set<std::size_t> numbers_of(const char* option, const std::string& pattern);
  void judge_all(Judge& judge, ModeResult& result, LoggedTests& logged) const;
  bool catch_up(Judge& judge, ModeResult& result);

  const SuitePlan& plan_;
  Mode mode_;
  std::string build_name_;
  std::filesystem::path results_;
  std::filesystem::path folder_;  // ctest's
  std::filesystem::path log_;
  std::uintmax_t log_bytes_read_ = 0;
  std::vector<Setting> settings_;
  std::set<std::size_t> gpu_tests_;
  CtestRunner& runner_;
};

}  // namespace mpimedic::suite
