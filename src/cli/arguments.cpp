#include "cli/arguments.hpp"

#include <fmt/core.h>

#include "cli/command_line.hpp"
#include "cli/suggestion.hpp"
#include "launch/line/launcher_identity.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::cli {
namespace {

using launch::Command;
using launch::Failure;
using launch::OptionName;

std::optional<std::string> parse_file_name(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

template <class Value>
struct Syntax {
  ValueKind kind;
  const char* expected;
  std::optional<Value> (*parse)(std::string_view);
};

constexpr Syntax<bool> on_or_off{{}, switch_values, record::parse_switch};
constexpr Syntax<record::GpuMode> gpu_mode{
    {"MODE", Offer::choice, record::gpu_mode_names}, "auto, stage, native or strict", record::parse_gpu_mode};
constexpr Syntax<std::size_t> size{
    {"SIZE"}, "a number of bytes, or a whole number with K, M or G", record::parse_size};
constexpr Syntax<std::int64_t> seconds{value::seconds, "a positive number of seconds, such as 300 or 0.5",
                                       record::parse_seconds};
constexpr Syntax<std::string> file{value::file, "a file name", parse_file_name};

template <class Value>
Value parsed(std::string_view text, const Syntax<Value>& syntax, const char* source) {
  if (std::optional<Value> value = syntax.parse(text)) return *value;
  throw bad_value(text, source, syntax.expected);
}

void add_job_options(CommandLine& line, launch::Options& options) {
  const auto add = [&line](const OptionName& name, const auto& syntax, auto& field, const char* help,
                           const std::optional<OptionHelp>& opposite = {}) {
    const auto read = [&syntax, &field](std::string_view text, const char* source) {
      field = parsed(text, syntax, source);
    };
    line.add_reader(name, syntax.kind, read, help, opposite);
  };
  namespace option = launch::option;
  launch::GuardOptions& guard = options.guard;
  add(option::gpu, gpu_mode, guard.gpu,
      "What happens to a GPU buffer in an MPI call: with stage mpimedic copies it, with native it goes to "
      "MPI as it is, and with strict it is an error. With auto (the default) it is copied unless `mpimedic "
      "check` has shown "
      "that MPI does better");
  add(option::pinned_limit, size, guard.pinned_limit,
      "How much pinned host memory each rank may use for copies of GPU buffers, such as 64M");
  add(option::direct, on_or_off, guard.direct,
      "Within a node, copy large GPU messages and collectives straight between the ranks; this is the "
      "default",
      OptionHelp{{"--no-direct", "MPIMEDIC_DIRECT=0"},
                 {},
                 "Pass those to MPI through host memory, like all other GPU buffers"});
  add(option::wait_for_gpu, on_or_off, guard.wait_for_gpu,
      "Wait for all the GPU's work before each GPU buffer is read or written, for a program that forgets to "
      "synchronise");
  add(option::no_window_locks, on_or_off, guard.no_window_locks,
      "Promise that the program never locks an MPI window on GPU memory. Other MPI calls are then faster "
      "while such a window exists");
  add(option::hang_after, seconds, guard.hang_after_ms,
      "Report where the ranks are once one has waited this long in an MPI call");
  add(option::kill_on_hang, on_or_off, guard.kill_on_hang,
      "With --hang-after: end the job if it is deadlocked, or if no rank is working any more");
  add(option::verify, on_or_off, guard.verify,
      "For a trial run: look for buffers that are used too early, and for collective calls that do not "
      "match");
  add(option::fix, on_or_off, guard.fix,
      "Raise the stack limit and work around a small /dev/shm; each change is printed");
  add(option::no_start_checks, on_or_off, guard.no_start_checks,
      "Do not stop at MPI_Init for a launcher from another MPI, or for two MPIs in one process");
  line.add_list(option::rules, value::path, options.rules,
                "Add a site's rules, from a file or a directory; may be repeated");
  add(option::quiet, on_or_off, guard.quiet, "Print no summary and no advice; errors are still shown");
  add(option::report, file, options.report, "Write the findings, the advice and the job's set-up as JSON");
  add(option::require_gpu, on_or_off, options.require_gpu, "Fail a job that never used a GPU");
  add(option::no_spectrum_gpu, on_or_off, options.no_spectrum_gpu,
      "With --gpu=native: do not add -gpu to Spectrum MPI's command line");
  add(option::dry_run, on_or_off, options.dry_run, "Print the command that would be started; run nothing");
}

// Returns the text to print, if that is all that was asked for.
std::optional<Print> parse_job(CommandLine& line, const CommandHelp& help, const Command& words, Command& job,
                               launch::Options& options) {
  add_job_options(line, options);
  if (std::optional<std::string> reply = line.parse_with_command(words, job)) return Print{*reply};
  if (job.empty())
    throw Failure(fmt::format("no program was given; for example: {}", help.examples[0].command));
  if (std::ranges::find(options.rules, "") != options.rules.end()) {
    throw bad_value("", launch::option::rules.flag, "a file or a directory");
  }
  if (options.guard.kill_on_hang.value_or(false) && !options.guard.hang_after_ms) {
    throw Failure("--kill-on-hang needs --hang-after SECONDS, which says when a job counts as hung");
  }
  return std::nullopt;
}

Request parse_run(const Command& words) {
  Run run;
  CommandLine line(run_help);
  if (auto print = parse_job(line, run_help, words, run.command, run.options)) return *print;
  return run;
}

Request parse_exec(const Command& words) {
  Exec exec;
  CommandLine line(exec_help);
  line.add_hidden(launch::flag::run_id, exec.insertion.run_id);
  line.add_hidden(launch::flag::errors_elsewhere, exec.insertion.errors_elsewhere);
  line.add_hidden(launch::flag::launcher, exec.insertion.launcher);
  line.add_hidden(launch::flag::search_first, exec.insertion.search.before_path);
  line.add_hidden(launch::flag::search_here, exec.insertion.search.then_working_directory);
  if (auto print = parse_job(line, exec_help, words, exec.command, exec.options)) return *print;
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

Request parse_locate_in_python(const Command& words) {
  const auto process = words.size() == 2 ? launch::parse_number<pid_t>(words[0]) : std::nullopt;
  const auto address = process ? launch::parse_number<std::uint64_t>(words[1], 16) : std::nullopt;
  if (process && address) return LocateInPython{*process, *address};
  throw Failure("the guard starts locate-in-python. For the stacks of a running job, use `mpimedic inspect`");
}

Request parse_keep(const Command& words) {
  if (const auto rank = words.size() == 1 ? launch::parse_number<pid_t>(words[0]) : std::nullopt)
    return Keep{*rank};
  throw Failure("keep takes one process id; the guard starts it. To guard a program, use `mpimedic exec`");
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
  if (name == "locate-in-python") return parse_locate_in_python(rest);
  if (name == "keep") return parse_keep(rest);
  if (name == "post-mortem") return parse_post_mortem(rest);
  throw unknown_command(name);
}

CommandManual job_manual(const CommandHelp& help) {
  CommandLine line(help);
  launch::Options options;
  add_job_options(line, options);
  return line.manual();
}

Failure unknown_command(const std::string& name) {
  std::vector<std::string_view> known(command_names.begin(), command_names.end());
  for (const PrintingCommand& command : printing_commands) known.emplace_back(command.name);
  known.emplace_back(version_option.name.flag);
  std::string advice = "the commands are run, exec, inspect, check, explain and test, see `mpimedic --help`";
  if (name == "--" || launch::is_named_like_mpiexec(name) ||
      launch::is_listed(name, "aprun flux jsrun lrun srun") || launch::contains(name, "/")) {
    advice = fmt::format("to run a job, write `mpimedic run -- {}...`", name == "--" ? "" : name + ' ');
  } else if (const std::optional<std::string_view> meant = meant_by(name, known)) {
    advice = fmt::format("did you mean {}?", *meant);
  } else if (name.starts_with("--")) {
    advice = "options go after the command, see `mpimedic --help`";
  }
  return Failure(fmt::format("unknown command '{}'; {}", name, advice));
}

}  // namespace mpimedic::cli
