#include "cli/test_command.hpp"

#include <fmt/core.h>

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "launch/system/text.hpp"
#include "suite/suite.hpp"

namespace mpimedic::cli {
namespace {

constexpr CommandHelp test_help{
    "mpimedic test", "Runs a CTest suite with GPU-aware MPI off and on, and compares.", "[-- CTEST OPTIONS]",
    R"(Modes:
  host     The application's GPU-aware switch is off
  native   It is on, and so is MPI's
  staged   It is on, and the guard stages GPU buffers through host memory

Exit status: 0 if nothing is wrong, 1 for findings, 2 if it could not be done.

Example:
  mpimedic test --test-dir build -- -j 8 -L nightly)"};

constexpr launch::OptionName modes_option{"--modes", "MPIMEDIC_MODES"};
constexpr launch::OptionName set_option{"--set", "MPIMEDIC_SET"};

std::vector<suite::Mode> modes_in(std::string_view list, const char* source) {
  std::vector<suite::Mode> modes;
  for (const std::string_view word : launch::split(list, ", ")) {
    const std::optional<suite::Mode> mode = suite::parse_mode(word);
    if (!mode && !word.empty()) {
      modes.clear();
      break;
    }
    if (mode && std::ranges::count(modes, *mode) == 0) modes.push_back(*mode);
  }
  if (!modes.empty()) return modes;
  throw launch::Failure(fmt::format(
      "bad value '{}' for {}; give some of host, native and staged, with commas between them", list, source));
}

// The flags come last, and so beat the variable.
std::vector<suite::UsersSetting> settings_in(const std::vector<std::string>& flags) {
  std::vector<suite::UsersSetting> settings;
  for (std::string_view text : launch::split(launch::environment_value(set_option.variable), ";\r\n")) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    if (!text.empty()) settings.push_back(suite::parse_users_setting(text, set_option.variable));
  }
  for (const std::string& text : flags) settings.push_back(suite::parse_users_setting(text, set_option.flag));
  return settings;
}

// Returns the help or the version, if that is all that was asked for.
std::optional<std::string> read_options(const launch::Command& words, suite::SuiteOptions& options,
                                        bool& json) {
  std::string modes = "host,native";
  std::vector<std::string> settings;
  CommandLine line(test_help);
  line.add_value({"--test-dir", "MPIMEDIC_TEST_DIR"}, "BUILD", options.build,
                 "The CMake build; by default the working directory");
  line.add_value({"--output", "MPIMEDIC_OUTPUT"}, "DIR", options.output,
                 "The folder for the results; by default mpimedic-test");
  line.add_value(modes_option, "LIST", modes, "The modes, in order; by default host,native");
  line.add_list(set_option, "MODE:VAR=VALUE", settings, "Set a variable in that mode; may be repeated");
  line.add_value(
      {"--gpu-label", "MPIMEDIC_GPU_LABEL"}, "REGEX", options.gpu_label,
      "Tests with such a label fail unless they use a GPU; by\ndefault the labels gpu and cuda, in any case");
  line.add_value({"--gpu-tests", "MPIMEDIC_GPU_TESTS"}, "REGEX", options.gpu_tests,
                 "So do tests with such a name");
  line.add_value({"--build-name", "MPIMEDIC_BUILD_NAME"}, "NAME", options.build_name,
                 "For CDash and JUnit, which get NAME-MODE");
  line.add_switch({"--submit", "MPIMEDIC_SUBMIT"}, options.submit,
                  "Have ctest send each mode's results to CDash");
  line.add_value({"--submit-url", "MPIMEDIC_SUBMIT_URL"}, "URL", options.submit_url,
                 "Where --submit sends them, if not to the project's server");
  line.add_list(launch::option::rules, "PATH", options.rules,
                "A file or directory of more rules; may be repeated");
  line.add_switch({"--json", "MPIMEDIC_JSON"}, json, "Print JSON; ctest's output goes to standard error");
  if (std::optional<std::string> reply = line.parse_with_command(words, options.ctest_words)) return reply;

  if (!options.ctest_words.empty() && !options.ctest_words.front().starts_with('-')) {
    throw launch::Failure(fmt::format(
        "'{}' is no option; name the build with --test-dir, and put only ctest's options after \"--\"",
        options.ctest_words.front()));
  }
  options.modes = modes_in(modes, line.was_given(modes_option) ? modes_option.flag : modes_option.variable);
  options.settings = settings_in(settings);
  options.keeps_standard_output = json;
  return std::nullopt;
}

}  // namespace

int test(const launch::Command& words) {
  return status_of([&words] {
    suite::SuiteOptions options;
    bool json = false;
    if (const std::optional<std::string> reply = read_options(words, options, json)) {
      print(*reply);
      return nothing_wrong;
    }
    const suite::SuiteOutcome outcome = suite::run_suite(options);
    print(json ? outcome.json : outcome.text.empty() ? "" : '\n' + outcome.text);
    for (const std::string& problem : outcome.problems) warn(problem);
    if (!outcome.problems.empty()) return could_not_do_it;
    return outcome.has_findings ? found_something : nothing_wrong;
  });
}

}  // namespace mpimedic::cli
