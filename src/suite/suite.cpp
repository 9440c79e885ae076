#include "suite/suite.hpp"

#include <fmt/core.h>

#include "diagnose/printable.hpp"
#include "diagnose/wording.hpp"
#include "launch/process/job_process.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/program_search.hpp"
#include "suite/files.hpp"
#include "suite/hook/protocol.hpp"
#include "suite/mode_run.hpp"
#include "suite/write/writers.hpp"

namespace mpimedic::suite {
namespace {

namespace fs = std::filesystem;
using launch::Failure;

fs::path checked_build(const std::string& name) {
  std::error_code error;
  fs::path build = fs::canonical(name, error);
  if (error) throw Failure(fmt::format("cannot open the build '{}': {}", name, error.message()));
  if (!fs::exists(build / "CTestTestfile.cmake", error) && !fs::exists(build / "DartTestfile.txt", error)) {
    throw Failure(
        fmt::format("'{}' holds no CTestTestfile.cmake; name a CMake build that has tests with --test-dir",
                    build.native()));
  }
  return build;
}

// The same tests for all modes, so that they still compare.
std::string failures_to_rerun(const fs::path& output, const fs::path& build) {
  const std::string ours =
      last_failures({ctest_folder_of(output, Mode::host), ctest_folder_of(output, Mode::native),
                     ctest_folder_of(output, Mode::staged)});
  return ours.empty() ? last_failures({build}) : ours;
}

SuitePlan plan_suite(const SuiteOptions& options) {
  const fs::path hook = fs::path(launch::guard_library()).replace_filename(hook_file);
  if (!fs::exists(hook))
    throw Failure(
        fmt::format("'{}' is missing; keep mpimedic's bin and lib directories together", hook.native()));
  const fs::path build = checked_build(options.build);
  const std::optional<std::string> ctest = launch::find_program("ctest");
  if (!ctest) throw Failure("there is no ctest on PATH; it comes with CMake");

  CtestSettings settings = read_ctest_settings(build);
  if (!options.submit_url.empty()) settings["SubmitURL"] = diagnose::printable(options.submit_url);
  if (options.submit && submit_url_in(settings).empty())
    throw Failure("the project names no server to submit to; give --submit-url URL");
  const std::string& given = options.build_name.empty() ? settings["BuildName"] : options.build_name;
  const std::string name = diagnose::printable(given.empty() ? build.filename().native() : given);
  SuitePlan plan{
      options, fs::absolute(*ctest), build, read_ctest_options(options.ctest_words, build), settings, name};
  if (plan.ctest_options.reruns_failed) plan.last_failures = failures_to_rerun(options.output, build);
  return plan;
}

SuiteOutcome store(const std::vector<ModeResult>& results, const Problems& problems, const SuitePlan& plan,
                   const fs::path& output) {
  const Comparison comparison(results);
  SuiteOutcome outcome{comparison_text(comparison), comparison_json(comparison, problems),
                       !comparison.findings.empty(), problems};
  if (comparison.rows.empty()) outcome.text.clear();
  try {
    write_private_file(output / OutputFolder::json, outcome.json);
    write_private_file(output / OutputFolder::page, comparison_page(comparison, problems, plan.build_name));
    if (!comparison.rows.empty())
      outcome.text +=
          fmt::format("All results: {}\n", diagnose::printable((output / OutputFolder::page).native()));
  } catch (const Failure& failure) {
    outcome.problems.emplace_back(failure.what());
  }
  return outcome;
}

}  // namespace

SuiteOutcome run_suite(const SuiteOptions& options) {
  launch::reserve_standard_descriptors();
  const SuitePlan plan = plan_suite(options);
  Judge judge(options.rules);
  const OutputFolder output(options.output);
  CtestRunner runner;

  std::vector<ModeResult> results;
  Problems problems;
  // In case this process is killed.
  const auto store_so_far = [&] { store(results, {"the run has not come to its end"}, plan, output.path()); };
  for (const Mode mode : options.modes) {
    if (!results.empty()) store_so_far();
    launch::write_all(STDERR_FILENO,
                      launch::own_line(fmt::format("running the tests in mode {}", name_of(mode))));
    ModeResult& result = results.emplace_back(ModeResult{mode, plan.build_name});
    try {
      ModeRun run(plan, mode, output.path(), runner);
      run.run(judge, result, store_so_far);
      if (options.submit && result.complete) run.submit();
    } catch (const std::exception& error) {
      problems.emplace_back(error.what());
    }
    if (runner.interruption() != 0) {
      problems.push_back(fmt::format("interrupted by {} in mode {}; the results so far are kept",
                                     diagnose::signal_name(runner.interruption()), name_of(mode)));
    }
    if (runner.interruption() != 0 || !result.complete || result.tests.empty()) break;
  }
  return store(results, problems, plan, output.path());
}

}  // namespace mpimedic::suite
