#include "cli/test_command.hpp"

#include <fmt/core.h>

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "launch/system/text.hpp"
#include "suite/suite.hpp"

namespace mpimedic::cli {
namespace {

struct TestRequest {
  suite::SuiteOptions options;
  std::string modes = "host,native";
  std::vector<std::string> settings;
  bool json = false;
};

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
  throw bad_value(list, source, "some of host, native and staged, with commas between them");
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

void add_test_options(CommandLine& line, TestRequest& request) {
  suite::SuiteOptions& options = request.options;
  line.add_value({"--test-dir", "MPIMEDIC_TEST_DIR"}, {"BUILD", Offer::directory}, options.build,
                 "The CMake build; by default the working directory");
  line.add_value({"--output", "MPIMEDIC_OUTPUT"}, value::directory, options.output,
                 "The folder for the results; by default mpimedic-test");
  line.add_value(modes_option, {"LIST", Offer::choices_with_commas, suite::mode_names}, request.modes,
                 "Some of host, native and staged, in order; by default host,native");
  line.add_list(set_option, {"MODE:VAR=VALUE"}, request.settings,
                "Set a variable in that mode; may be repeated");
  line.add_value({"--gpu-label", "MPIMEDIC_GPU_LABEL"}, {"REGEX"}, options.gpu_label,
                 "Tests whose label matches fail unless they use a GPU; by default gpu, cuda, hip and rocm, "
                 "in any case");
  line.add_value({"--gpu-tests", "MPIMEDIC_GPU_TESTS"}, {"REGEX"}, options.gpu_tests,
                 "Tests whose name matches also fail unless they use a GPU");
  line.add_value({"--build-name", "MPIMEDIC_BUILD_NAME"}, {"NAME"}, options.build_name,
                 "The build's name in CDash and JUnit, where it appears as NAME-MODE");
  line.add_switch({"--submit", "MPIMEDIC_SUBMIT"}, options.submit,
                  "Have ctest send each mode's results to CDash");
  line.add_value({"--submit-url", "MPIMEDIC_SUBMIT_URL"}, {"URL"}, options.submit_url,
                 "Where --submit sends them, if not to the project's server");
  line.add_list(launch::option::rules, value::path, options.rules,
                "A file or directory of more rules; may be repeated");
  line.add_switch(json_option, request.json, "Print JSON; ctest's output goes to standard error");
}

// Returns the help or the version, if that is all that was asked for.
std::optional<std::string> parse_test(const launch::Command& words, TestRequest& request) {
  suite::SuiteOptions& options = request.options;
  CommandLine line(test_help);
  add_test_options(line, request);
  if (std::optional<std::string> reply = line.parse_with_command(words, options.ctest_words)) return reply;

  if (!options.ctest_words.empty() && !options.ctest_words.front().starts_with('-')) {
    throw launch::Failure(fmt::format(
        "'{}' is not an option; name the build with --test-dir, and put only ctest's options after \"--\"",
        options.ctest_words.front()));
  }
  options.modes =
      modes_in(request.modes, line.was_given(modes_option) ? modes_option.flag : modes_option.variable);
  options.settings = settings_in(request.settings);
  options.keeps_standard_output = request.json;
  return std::nullopt;
}

}  // namespace

int test(const launch::Command& words) {
  return status_of([&words] {
    TestRequest request;
    if (const std::optional<std::string> reply = parse_test(words, request)) {
      print(*reply);
      return nothing_wrong;
    }
    const suite::SuiteOutcome outcome = suite::run_suite(request.options);
    print(request.json ? outcome.json : outcome.text.empty() ? "" : '\n' + outcome.text);
    for (const std::string& problem : outcome.problems) warn(problem);
    if (!outcome.problems.empty()) return could_not_do_it;
    return outcome.has_findings ? found_something : nothing_wrong;
  });
}

CommandManual test_manual() {
  CommandLine line(test_help);
  TestRequest request;
  add_test_options(line, request);
  return line.manual();
}

}  // namespace mpimedic::cli
