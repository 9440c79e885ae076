#include "cli/arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::cli {
namespace {

using launch::Command;
using launch::Failure;
using launch::OptionName;

constexpr const char* version_line = "mpimedic " MPIMEDIC_VERSION;

constexpr const char* overview =
    R"(Makes a correct MPI job run on a broken setup, or says why it died or hung.
Usage: mpimedic COMMAND [OPTIONS] ...

Commands:
  run      Run a job under the guard:        mpimedic run -- mpiexec -n 4 ./app
  exec     Run one rank, under any launcher: srun mpimedic exec ./app
  explain  Name the cause in a job's output: mpimedic explain job.log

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

std::optional<std::string> parse_file_name(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

template <class Value>
struct Syntax {
  const char* value_name;  // null for a switch
  const char* expected;
  std::optional<Value> (*parse)(std::string_view);
};

constexpr Syntax<bool> on_or_off{nullptr, "1, true, yes or on, or 0, false, no or off", record::parse_switch};
constexpr Syntax<record::GpuMode> gpu_mode{"MODE", "auto, stage, native or strict", record::parse_gpu_mode};
constexpr Syntax<std::size_t> size{"SIZE", "a number of bytes, or a whole number with K, M or G",
                                   record::parse_size};
constexpr Syntax<std::int64_t> seconds{"SECONDS", "a positive number of seconds, such as 300 or 0.5",
                                       record::parse_seconds};
constexpr Syntax<std::string> file{"FILE", "a file name", parse_file_name};
constexpr Syntax<std::string> path{"PATH", "a file or a directory", parse_file_name};

// Calls visit(name, syntax, field, help) for each option, in the order of the help.
void for_each_option(launch::Options& options, auto visit) {
  namespace option = launch::option;
  launch::GuardOptions& guard = options.guard;
  visit(option::gpu, gpu_mode, guard.gpu,
        "What happens to a GPU buffer in an MPI call: auto (default)\n"
        "and stage copy it through host memory, native passes it to\nMPI, strict makes it an error");
  visit(option::pinned_limit, size, guard.pinned_limit, "The most pinned memory per rank, such as 64M");
  visit(
      option::no_window_locks, on_or_off, guard.no_window_locks,
      "Promise that no window on GPU memory is locked, which\nmakes other MPI calls faster while one exists");
  visit(option::hang_after, seconds, guard.hang_after_ms,
        "Report where the ranks are once one has waited this long\nin an MPI call");
  visit(option::kill_on_hang, on_or_off, guard.kill_on_hang, "End the job after that report");
  visit(option::fix, on_or_off, guard.fix,
        "Raise the stack limit and work around a small /dev/shm;\neach change is printed");
  visit(option::no_start_checks, on_or_off, guard.no_start_checks,
        "Do not stop at MPI_Init for a launcher from another MPI,\nor for two MPIs in one process");
  visit(option::rules, path, options.rules,
        "Add a site's rules, from a file or a directory; may be\nrepeated");
  visit(option::quiet, on_or_off, guard.quiet, "Print no summary; errors are still shown");
  visit(option::report, file, options.report, "Write findings and counters as JSON");
  visit(option::require_gpu, on_or_off, options.require_gpu, "Fail a job that never used a GPU");
  visit(option::no_spectrum_gpu, on_or_off, options.no_spectrum_gpu,
        "Do not give Spectrum MPI its -gpu in native mode");
  visit(option::dry_run, on_or_off, options.dry_run,
        "Print the command that would be started, and run nothing");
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
    launch::Options unused;
    for_each_option(
        unused, [this](const OptionName& name, const auto& syntax, const auto& /*field*/, const char* help) {
          CLI::Option* option = syntax.value_name != nullptr
                                    ? app_.add_option(name.flag)->type_name(syntax.value_name)
                                    : app_.add_flag(name.flag);
          option->take_last()->description(fmt::format("{}\n[{}]", help, name.variable));
        });
    app_.formatter(std::make_shared<HelpFormatter>(command.operands));
    app_.footer(fmt::format("Example:\n  {}", command.example));
  }

  void accept_insertion(launch::Insertion& insertion) {
    app_.add_option(launch::flag::run_id, insertion.run_id)->group("");
    app_.add_option(launch::flag::launcher, insertion.launcher)->group("");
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

    for_each_option(options, [this](const OptionName& name, const auto& syntax, auto& field,
                                    const char* /*help*/) { read(name, syntax, field); });
    if (options.guard.kill_on_hang.value_or(false) && !options.guard.hang_after_ms) {
      throw Failure("--kill-on-hang needs --hang-after SECONDS, which says when a job counts as hung");
    }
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
      ++word;
      if (word == words.end() || *word == "--") {
        throw Failure(fmt::format("{} needs a value; see `{} --help`", name, command_.name));
      }
    }
    return word;
  }

  template <class Value>
  static Value parsed(std::string_view text, const Syntax<Value>& syntax, const char* source) {
    if (std::optional<Value> value = syntax.parse(text)) return *value;
    throw Failure(fmt::format("bad value '{}' for {}; give {}", text, source, syntax.expected));
  }

  // CLI11's own variables are not used, since its errors would name the flag.
  template <class Value, class Field>
  void read(const OptionName& name, const Syntax<Value>& syntax, Field& field) const {
    const std::vector<std::string>& given = app_.get_option(name.flag)->results();
    if (!given.empty()) {
      field = parsed(given.back(), syntax, name.flag);
    } else if (const std::string_view text = launch::environment_value(name.variable); !text.empty()) {
      field = parsed(text, syntax, name.variable);
    }
  }

  // A list adds to its variable, which the list's user reads.
  template <class Value>
  void read(const OptionName& name, const Syntax<Value>& syntax, std::vector<Value>& list) const {
    for (const std::string& text : app_.get_option(name.flag)->results()) {
      list.push_back(parsed(text, syntax, name.flag));
    }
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

Request parse_post_mortem(const Command& words) {
  if (words.empty()) return PostMortem{};
  throw Failure("post-mortem takes no arguments; the guard starts it. For a log, use `mpimedic explain`");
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
  if (name == "post-mortem") return parse_post_mortem(rest);
  if (name == "--help" || name == "-h") return Print{overview};
  if (name == "--version") return Print{std::string(version_line) + '\n'};
  throw Failure(fmt::format(
      "unknown command '{}'; the commands are run, exec and explain, see `mpimedic --help`", name));
}

}  // namespace mpimedic::cli
