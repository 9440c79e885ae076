#include "cli/arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "launch/failure.hpp"
#include "launch/text.hpp"

namespace mpimedic::cli {
namespace {

using launch::Command;
using launch::Failure;

constexpr const char* version_line = "mpimedic " MPIMEDIC_VERSION;

constexpr const char* overview =
    R"(Makes an MPI job that passes GPU buffers run on an MPI that cannot read them.
Usage: mpimedic COMMAND [OPTIONS] ...

Commands:
  run     Run a job under the guard:        mpimedic run -- mpiexec -n 4 ./app
  exec    Run one rank, under any launcher: srun mpimedic exec ./app

Options:
  -h,--help    Print this help; `mpimedic COMMAND --help` lists a command's options
  --version    Print the version
)";

struct JobCommand {
  const char* name;
  const char* description;
  const char* operands;
  const char* example;
};

constexpr JobCommand run_command{"mpimedic run",
                                 "Runs a job under the guard, so that GPU buffers work in MPI calls.",
                                 "[LAUNCHER ...] PROGRAM ...", "mpimedic run -- mpiexec -n 4 ./app"};
constexpr JobCommand exec_command{"mpimedic exec", "Runs one rank under the guard, with any launcher.",
                                  "PROGRAM ...", "srun -n 4 mpimedic exec ./app"};

// An option and its variable. CLI11's own variables are not used, since its errors would name the flag.
struct Setting {
  const char* flag;
  const char* variable;
  const char* value_name;  // null for a switch
  const char* expected;
  const char* help;
};

constexpr const char* switch_values = "1, true, yes or on, or 0, false, no or off";
constexpr Setting gpu{
    launch::flag::gpu, record::variable::gpu_mode, "MODE", "auto, stage, native or strict",
    "What happens to a GPU buffer in an MPI call: auto (default)\n"
    "and stage copy it through host memory, native passes it to\nMPI, strict makes it an error"};
constexpr Setting pinned_limit{launch::flag::pinned_limit, record::variable::pinned_limit, "SIZE",
                               "a number of bytes, or a whole number with K, M or G",
                               "The most pinned memory per rank, such as 64M"};
constexpr Setting no_window_locks{
    launch::flag::no_window_locks, record::variable::no_window_locks, nullptr, switch_values,
    "Promise that no window on GPU memory is locked, which\nmakes other MPI calls faster while one exists"};
constexpr Setting quiet{launch::flag::quiet, record::variable::quiet, nullptr, switch_values,
                        "Print no summary; errors are still shown"};
constexpr Setting report{"--report", launch::variable::report, "FILE", "a file name",
                         "Write findings and counters as JSON"};
constexpr Setting require_gpu{"--require-gpu", launch::variable::require_gpu, nullptr, switch_values,
                              "Fail a job that never used a GPU"};

std::optional<std::string> parse_file_name(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

// The job's words are no operands to CLI11, so its usage line would lack them.
class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const char* operands) : operands_(operands) { column_width(24); }

  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return fmt::format("Usage: {} [OPTIONS] [--] {}\n", name, operands_);
  }

 private:
  const char* operands_;
};

class JobParser {
 public:
  explicit JobParser(const JobCommand& command) : command_(command), app_(command.description, command.name) {
    app_.set_version_flag("--version", version_line, "Print the version and exit");
    for (const Setting& setting : {gpu, pinned_limit, no_window_locks, quiet, report, require_gpu}) {
      CLI::Option* option = setting.value_name != nullptr
                                ? app_.add_option(setting.flag)->type_name(setting.value_name)
                                : app_.add_flag(setting.flag);
      option->take_last()->description(fmt::format("{}\n[{}]", setting.help, setting.variable));
    }
    app_.formatter(std::make_shared<HelpFormatter>(command.operands));
    app_.footer(fmt::format("Example:\n  {}", command.example));
  }

  void accept_insertion(launch::Insertion& insertion) {
    app_.add_option(launch::flag::run_id, insertion.run_id)->group("");
    app_.add_option(launch::flag::search_first, insertion.search.before_path)->group("");
    app_.add_flag(launch::flag::search_here, insertion.search.then_working_directory)->group("");
  }

  // Returns the text to print, if that is all that was asked for.
  std::optional<Print> parse(const Command& words, Command& job, launch::Options& options) {
    auto end = end_of_options(words);
    try {
      app_.parse(Command(std::make_reverse_iterator(end), words.rend()));
    } catch (const CLI::CallForHelp&) {
      return Print{app_.help()};
    } catch (const CLI::CallForVersion&) {
      return Print{std::string(version_line) + '\n'};
    } catch (const CLI::ParseError& error) {
      throw Failure(fmt::format("{}; see `{} --help`", error.what(), command_.name));
    }
    if (end != words.end() && *end == "--") ++end;
    job.assign(end, words.end());
    if (job.empty()) throw Failure(fmt::format("no program was given; for example: {}", command_.example));

    options.guard = {value(gpu, record::parse_gpu_mode), value(pinned_limit, record::parse_size),
                     value(quiet, record::parse_switch), value(no_window_locks, record::parse_switch)};
    options.report = value(report, parse_file_name).value_or("");
    options.require_gpu = value(require_gpu, record::parse_switch).value_or(false);
    return std::nullopt;
  }

 private:
  // CLI11 never sees the job's words, since it would give some of them a meaning of its own.
  Command::const_iterator end_of_options(const Command& words) const {
    auto word = words.begin();
    for (; word != words.end() && word->starts_with('-') && *word != "--"; ++word) {
      const std::string name = word->substr(0, word->find('='));
      const CLI::Option* option = app_.get_option_no_throw(name);
      if (option == nullptr) {
        throw Failure(
            fmt::format("unknown option '{}'; see `{} --help`. The launcher's and the program's options "
                        "go after their names",
                        name, command_.name));
      }
      if (option->get_items_expected_max() == 0 || name != *word) continue;
      if (++word == words.end() || *word == "--") {
        throw Failure(fmt::format("{} needs a value; see `{} --help`", name, command_.name));
      }
    }
    return word;
  }

  template <class Value>
  std::optional<Value> value(const Setting& setting,
                             std::optional<Value> (*parse_text)(std::string_view)) const {
    const std::vector<std::string>& given = app_.get_option(setting.flag)->results();
    const std::string_view text = given.empty() ? launch::environment_value(setting.variable) : given.back();
    if (given.empty() && text.empty()) return std::nullopt;
    if (std::optional<Value> parsed = parse_text(text)) return parsed;
    throw Failure(fmt::format("bad value '{}' for {}; give {}", text,
                              given.empty() ? setting.variable : setting.flag, setting.expected));
  }

  const JobCommand& command_;
  CLI::App app_;
};

Request parse_run(const Command& words) {
  Run run;
  if (auto print = JobParser(run_command).parse(words, run.command, run.options)) return *print;
  return run;
}

Request parse_exec(const Command& words) {
  Exec exec;
  JobParser parser(exec_command);
  parser.accept_insertion(exec.insertion);
  if (auto print = parser.parse(words, exec.command, exec.options)) return *print;
  return exec;
}

Request parse_locate(const Command& words) {
  if (words.size() == 2) {
    const std::string_view digits = std::string_view(words[1]).substr(words[1].starts_with("0x") ? 2 : 0);
    if (const auto address = launch::parse_number<std::uint64_t>(digits, 16))
      return Locate{words[0], *address};
  }
  throw Failure("locate needs a file and a hexadecimal address: mpimedic locate ./app 0x11a9");
}

}  // namespace

Request parse_arguments(const Command& words) {
  if (words.empty())
    throw Failure("no command was given; try `mpimedic run -- mpiexec -n 4 ./app`, or --help");
  const std::string& name = words.front();
  const Command rest(words.begin() + 1, words.end());
  if (name == "run") return parse_run(rest);
  if (name == "exec") return parse_exec(rest);
  if (name == "locate") return parse_locate(rest);
  if (name == "--help" || name == "-h") return Print{overview};
  if (name == "--version") return Print{std::string(version_line) + '\n'};
  throw Failure(
      fmt::format("unknown command '{}'; the commands are run and exec, see `mpimedic --help`", name));
}

}  // namespace mpimedic::cli
