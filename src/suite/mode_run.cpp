#include "suite/mode_run.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include "launch/system/failure.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/text.hpp"
#include "suite/ctest/ctest_log.hpp"
#include "suite/ctest/test_xml.hpp"
#include "suite/files.hpp"
#include "suite/hook/protocol.hpp"
#include "suite/write/writers.hpp"

namespace mpimedic::suite {
namespace {

namespace fs = std::filesystem;
using launch::Command;
using launch::Failure;

constexpr const char* cdash_file = "Test.xml";
constexpr const char* junit_file = "junit.xml";

Command joined(Command words, const Command& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

}  // namespace

fs::path ctest_folder_of(const fs::path& output, Mode mode) { return output / name_of(mode) / "ctest"; }

ModeRun::ModeRun(const SuitePlan& plan, Mode mode, const fs::path& output, CtestRunner& runner)
    : plan_(plan),
      mode_(mode),
      build_name_(fmt::format("{}-{}", plan.build_name, name_of(mode))),
      results_(output / name_of(mode)),
      folder_(ctest_folder_of(output, mode)),
      log_(results_ / "ctest.log"),
      settings_(settings_of(mode, plan.options.settings)),
      runner_(runner) {
  CtestSettings ctest_settings = plan.ctest_settings;
  ctest_settings["BuildName"] = build_name_;
  make_private_folder(results_);
  write_ctest_folder(folder_, plan.build, ctest_settings, plan.last_failures);
  make_private_folder(folder_ / steps_folder);
  write_private_file(folder_ / settings_file, packed(settings_));
}

ModeRun::~ModeRun() {
  std::error_code ignored;
  fs::remove_all(folder_ / steps_folder, ignored);
  make_tree_private(results_);
}

// ctest itself gets the switches, so that a test's ENVIRONMENT overrides them and its discovery sees them.
void ModeRun::set_environment() const {
  for (const Setting& setting : settings_) apply(setting);
  setenv(variable::command, launch::own_executable().c_str(), 1);
  setenv(variable::build, plan_.build.c_str(), 1);
  setenv(variable::folder, folder_.c_str(), 1);
  setenv(variable::mode, std::string(name_of(mode_)).c_str(), 1);
  setenv(variable::repeats, plan_.ctest_options.repeats ? "1" : "", 1);
  unsetenv(variable::test);
  unsetenv("CTEST_PROGRESS_OUTPUT");
}

int ModeRun::call_ctest(const Command& words, int output, int errors,
                        const std::function<void()>& meanwhile) {
  return runner_.run(
      {joined({plan_.ctest}, words), folder_, output, errors, [this] { set_environment(); }, meanwhile});
}

int ModeRun::shown_output() const {
  return plan_.options.keeps_standard_output ? STDERR_FILENO : STDOUT_FILENO;
}

ModeRun::Listing ModeRun::list_tests(const Command& words, bool despite_interruption) {
  const launch::Descriptor file(launch::checked(memfd_create("listing", MFD_CLOEXEC), "list the tests"));
  const int status = runner_.run({joined({plan_.ctest, "-N"}, words),
                                  folder_,
                                  file.get(),
                                  file.get(),
                                  [this] { set_environment(); },
                                  {},
                                  despite_interruption});
  return {launch::read_file(fmt::format("/proc/self/fd/{}", file.get())), status};
}

// ctest is asked, so that patterns mean what they mean to it. A GPU test's fixtures need no GPU.
std::set<std::size_t> ModeRun::numbers_of(const char* option, const std::string& pattern) {
  if (pattern.empty()) return {};
  const auto [listing, status] =
      list_tests(joined({"-FA", ".*", option, pattern}, plan_.ctest_options.shared));
  if (launch::contains(listing, "RegularExpression::compile()"))
    throw Failure(fmt::format("'{}' is no regular expression that ctest's {} takes", pattern, option));
  if (status != 0 && runner_.interruption() == 0) {
    launch::write_all(STDERR_FILENO, listing);
    throw Failure(fmt::format("ctest cannot read the tests in '{}'", plan_.build.native()));
  }
  return listed_numbers(listing);
}

// As skipped, so that a part of a suite cannot pass for the whole, and no test is blamed.
void ModeRun::add_unfinished_tests(ModeResult& result, const std::vector<ListedTest>& index) {
  std::set<std::size_t> present;
  for (const TestResult& test : result.tests) present.insert(test.number);
  const Listing listing =
      list_tests(joined({"-V"}, plan_.ctest_options.words), /*despite_interruption=*/true);
  for (const ListedTest* listed : selected_tests(listing.text, index)) {
    if (!present.insert(listed->blank.number).second) continue;
    TestResult& test = result.tests.emplace_back(listed->blank);
    test.verdict = Verdict::skipped;
    test.reason = "the run was interrupted";
  }
  std::ranges::sort(result.tests, {}, &TestResult::number);
}

void ModeRun::judge_all(Judge& judge, ModeResult& result, LoggedTests& logged) const {
  std::map<std::string, RecordFiles> files = list_record_files(folder_);
  std::vector<TestResult> judged;
  for (TestResult& test : result.tests) {
    const StepFacts step = read_step_facts(files[std::to_string(test.number)]);
    // The interruption may have reached a test before it reached ctest.
    const bool was_cut_short =
        step.was_told_to_end || launch::contains(test.reason, "Subprocess terminated") ||
        launch::contains(test.reason, "Interrupt") || launch::contains(test.reason, "SIGHUP");
    if (was_cut_short && runner_.interruption() != 0) {
      result.complete = false;
      continue;
    }
    judge.judge(test, step, logged[test.number], gpu_tests_.contains(test.number));
    judged.push_back(std::move(test));
  }
  result.tests = std::move(judged);
}

// False if ctest has said nothing new.
bool ModeRun::catch_up(Judge& judge, ModeResult& result) {
  const fs::path log = log_as_named_now(log_);
  const std::uintmax_t bytes = fs::file_size(log);
  if (bytes == log_bytes_read_) return false;
  log_bytes_read_ = bytes;
  LoggedTests logged = read_logged_tests(folder_);
  ModeResult read{mode_, build_name_, false, results_so_far(logged, log, read_index(folder_, plan_.build))};
  judge_all(judge, read, logged);
  result = std::move(read);
  write_private_file(results_ / junit_file, junit_xml(result));
  return true;
}

void ModeRun::run(Judge& judge, ModeResult& result, const std::function<void()>& on_progress) {
  result = {mode_, build_name_};
  write_plain_test_file(folder_);
  gpu_tests_ = numbers_of("-L", plan_.options.gpu_label);
  gpu_tests_.merge(numbers_of("-R", plan_.options.gpu_tests));

  write_wrapping_test_file(folder_);
  const Command own_words{"-T", "Test", "--no-compress-output", "-O", log_};
  const auto meanwhile = [&] {
    try {
      if (catch_up(judge, result)) on_progress();
    } catch (const std::exception&) {
      // ctest must go on. What still fails at its end is reported then.
      log_bytes_read_ = 0;
    }
  };
  const int status =
      call_ctest(joined(own_words, plan_.ctest_options.words), shown_output(), STDERR_FILENO, meanwhile);
  std::error_code ignored;
  fs::rename(log_as_named_now(log_), log_, ignored);

  const std::vector<ListedTest> index = read_index(folder_, plan_.build);
  const fs::path ctests_file = find_test_xml(folder_);
  std::optional<TestXml> xml;
  if (!ctests_file.empty()) xml.emplace(ctests_file, index);
  LoggedTests logged = read_logged_tests(folder_);
  ModeResult read{mode_, build_name_, xml.has_value(),
                  xml ? xml->results() : results_so_far(logged, log_, index)};
  judge_all(judge, read, logged);
  if (!read.complete && !index.empty() && runner_.interruption() != 0) add_unfinished_tests(read, index);
  result = std::move(read);
  write_private_file(results_ / junit_file, junit_xml(result));
  if (xml) fs::remove(ctests_file);
  if (result.complete && !result.tests.empty())
    write_private_file(results_ / cdash_file, xml->text_for_cdash(result.tests));

  if (runner_.interruption() != 0) return;
  const bool ctest_failed_one = std::ranges::any_of(
      result.tests, [](const TestResult& test) { return is_failure(test.verdict) && !test.failed_by_us; });
  if (result.tests.empty() && (xml || status == 0))
    throw Failure(fmt::format("ctest found no test to run in '{}'", plan_.build.native()));
  if (!xml || (status != 0 && !ctest_failed_one))
    throw Failure(fmt::format("ctest failed with status {} in mode {}; see '{}'", status, name_of(mode_),
                              log_.native()));
}

// As an extra file, since ctest looks for its own under a tag that it changes at midnight.
void ModeRun::submit() {
  const Command words{"-T", "Submit", "--extra-submit", results_ / cdash_file};
  if (call_ctest(joined(plan_.ctest_options.shared, words), shown_output(), STDERR_FILENO) == 0) return;
  throw Failure(fmt::format("ctest could not submit '{}'", (results_ / cdash_file).native()));
}

}  // namespace mpimedic::suite
