#include "suite/ctest/ctest_options.hpp"

#include <fmt/core.h>

#include <array>

#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"
#include "record/settings.hpp"

namespace mpimedic::suite {
namespace {

namespace fs = std::filesystem;
using launch::is_listed;

struct Refusal {
  std::string_view options;
  std::string_view advice;
};

constexpr std::array refusals{
    Refusal{"--test-dir", "give it to mpimedic, before \"--\""},
    Refusal{"--output-junit", "each mode's is written to OUTPUT/MODE/junit.xml"},
    Refusal{"-O --output-log", "each mode's is written to OUTPUT/MODE/ctest.log"},
    Refusal{"--preset", "a preset names a build of its own; give its options one by one"},
    Refusal{"-N --show-only --list-presets --print-labels -h -H --help --version", "it runs no test"},
    Refusal{"-S --script -SP --script-new-process --build-and-test -F", "it does not simply run the suite"},
    Refusal{"-D --dashboard", "use -M MODEL for the model, and mpimedic's --submit to send the results"},
    Refusal{"-T --test-action", "the action is Test; mpimedic's --submit sends the results"},
};

// A value may look like an option, as in `-R -N`.
constexpr std::string_view options_with_value =
    "-C --build-config -j --parallel -L --label-regex -LE --label-exclude -R --tests-regex -E "
    "--exclude-regex "
    "-FA --fixture-exclude-any -FS --fixture-exclude-setup -FC --fixture-exclude-cleanup -D --dashboard -M "
    "--test-model -T --test-action --group --track -I --tests-information --resource-spec-file --overwrite "
    "--tests-from-file --exclude-from-file -A --add-notes";
constexpr std::string_view options_with_file =
    "-I --tests-information --resource-spec-file --tests-from-file --exclude-from-file -A --add-notes";
constexpr std::string_view shared_options = "-C --build-config --overwrite --http1.0 --http-header";

bool is_harmless(std::string_view name, std::string_view value) {
  if (is_listed(name, "-T --test-action")) return record::equal_ignoring_case(value, "test");
  return name == "-D" && launch::contains(value, "=");
}

void check_option(std::string_view name, std::string_view value) {
  const auto refuse = [name](std::string_view advice) {
    throw launch::Failure(fmt::format("ctest's option '{}' cannot be passed on: {}", name, advice));
  };
  for (const Refusal& refusal : refusals) {
    if (is_listed(name, refusal.options) && !is_harmless(name, value)) refuse(refusal.advice);
  }
  if (is_listed(name, "-M --test-model") && record::equal_ignoring_case(value, "continuous"))
    refuse("in that model ctest tests only after an update; use --group Continuous");
  if (name == "--overwrite" && (value.starts_with("BuildName=") || value.starts_with("BuildDirectory=")))
    refuse("each mode has a build name and a folder of its own; use mpimedic's --build-name and --output");
}

// ctest would look in the build, and a user may well mean the working directory.
std::string full_path(const std::string& name, const fs::path& build) {
  std::error_code ignored;
  for (const fs::path& path : {build / name, fs::absolute(name, ignored)}) {
    if (fs::is_regular_file(path, ignored)) return path;
  }
  return name;
}

}  // namespace

CtestOptions read_ctest_options(const launch::Command& words, const fs::path& build) {
  CtestOptions options;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string name(launch::assignment_in(words[at]).name);
    const bool is_attached = name != words[at];
    const bool takes_next = !is_attached && at + 1 < words.size() &&
                            (is_listed(name, options_with_value) || name == "--http-header") &&
                            !(is_listed(name, "-j --parallel") && words[at + 1].starts_with('-'));
    std::string value(launch::assignment_in(words[at]).value);
    if (takes_next) value = words[++at];
    check_option(name, value);
    if (is_listed(name, options_with_file)) value = full_path(value, build);

    launch::Command spelt{is_attached ? fmt::format("{}={}", name, value) : name};
    if (takes_next) spelt.push_back(value);
    // Its display leaves no line for a test that passed, and an interrupted run is read from those.
    if (name != "--progress") options.words.insert(options.words.end(), spelt.begin(), spelt.end());
    if (is_listed(name, shared_options))
      options.shared.insert(options.shared.end(), spelt.begin(), spelt.end());
    options.repeats |= name.starts_with("--repeat");
    options.reruns_failed |= name == "--rerun-failed";
  }
  return options;
}

}  // namespace mpimedic::suite
