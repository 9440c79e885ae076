#include "cli/check_command.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "check/check.hpp"
#include "check/report/json.hpp"
#include "check/report/text.hpp"
#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "diagnose/causes.hpp"
#include "launch/system/report_file.hpp"
#include "record/profile.hpp"

namespace mpimedic::cli {
namespace {

using launch::Failure;

constexpr launch::OptionName env_option{"--env", "MPIMEDIC_ENV"};

struct CheckRequest {
  launch::Command command;
  check::CheckOptions options;
  bool json = false, env = false, no_profile = false;
  std::string save, compare, profiles;
};

CommandLine::Reader time_limit_into(std::chrono::milliseconds& limit) {
  return [&limit](std::string_view text, const char* source) {
    const std::optional<std::int64_t> milliseconds = record::parse_seconds(text);
    if (!milliseconds) throw bad_value(text, source, "a positive number of seconds");
    limit = std::chrono::milliseconds(*milliseconds);
  };
}

void add_check_options(CommandLine& line, CheckRequest& request) {
  line.add_switch(json_option, request.json, "Print JSON");
  line.add_switch(env_option, request.env, "Print only the verified fix, as lines for a shell");
  line.add_value({"--io", "MPIMEDIC_IO"}, value::directory, request.options.io_directory,
                 "Try each way of doing MPI-IO in this directory");
  line.add_value({"--save", "MPIMEDIC_SAVE"}, value::file, request.save,
                 "Save the result in this file, for a later --compare");
  line.add_value({"--compare", "MPIMEDIC_COMPARE"}, value::file, request.compare,
                 "Report what has broken or become much slower since this result was saved");
  line.add_value({"--profiles", record::variable::profiles}, value::directory, request.profiles,
                 "Where to write the profile, which tells --gpu=auto what it can leave to MPI; by default "
                 "~/.cache/mpimedic/profiles");
  line.add_switch({"--no-profile", "MPIMEDIC_NO_PROFILE"}, request.no_profile, "Write no profile");
  line.add_switch({"--thread-multiple", "MPIMEDIC_THREAD_MULTIPLE"}, request.options.thread_multiple,
                  "Check with MPI_THREAD_MULTIPLE, for a compiled program that asks for it");
  const auto read_vendor = [&request](std::string_view text, const char* source) {
    request.options.gpu_vendor = record::named<record::GpuVendor>(text);
    if (!request.options.gpu_vendor) throw bad_value(text, source, "nvidia, amd or intel");
  };
  line.add_reader({"--gpu-vendor", "MPIMEDIC_GPU_VENDOR"},
                  {"VENDOR", Offer::choice, record::gpu_vendor_names}, read_vendor,
                  "Whose GPUs to check: nvidia, amd or intel; by default the program's, or the first found");
  line.add_reader({"--timeout", "MPIMEDIC_TIMEOUT"}, value::seconds,
                  time_limit_into(request.options.limits.cell),
                  "How long one trial exchange may take; 4 by default");
  line.add_reader({"--launch-timeout", "MPIMEDIC_LAUNCH_TIMEOUT"}, value::seconds,
                  time_limit_into(request.options.limits.launch),
                  "How long the ranks may take to start, or a script to reach MPI_Init; 300 by default");
  line.add_list(launch::option::rules, value::path, request.options.rules,
                "A file or directory of more rules; may be repeated");
}

// Returns the help or the version, if that is all that was asked for.
std::optional<std::string> parse_check(const launch::Command& words, CheckRequest& request) {
  CommandLine line(check_help);
  add_check_options(line, request);
  if (auto reply = line.parse_with_command(words, request.command)) return reply;
  if (request.command.empty())
    throw Failure("no launcher was given; for example: mpimedic check -- mpiexec -n 2 ./app");
  if (request.json && request.env) {
    if (line.was_given(json_option) == line.was_given(env_option))
      throw Failure("give only one of --json and --env");
    request.json = line.was_given(json_option);
  }
  return std::nullopt;
}

check::Baseline read_baseline(const std::string& path) {
  const launch::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 1 << 16> block;
  ssize_t got = file ? 1 : -1;
  while (got > 0 && text.size() <= check::max_baseline_bytes) {
    got = read(file.get(), block.data(), block.size());
    if (got > 0) text.append(block.data(), got);
  }
  if (got == 0) return check::parse_baseline(text, path);
  throw Failure(fmt::format("cannot compare with '{}': {}", path,
                            got < 0 ? std::strerror(errno) : "it is larger than 64 MiB"));
}

// One line that is written over on a terminal, and elsewhere a line for each phase.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (on_terminal_) launch::write_all(STDERR_FILENO, "\r\x1b[K");
  }

  void show(const std::string& phase, std::size_t done, std::size_t total) {
    if (on_terminal_) {
      const std::string count = total == 0 ? "" : fmt::format(": {} of {}", done, total);
      launch::write_all(STDERR_FILENO, fmt::format("\r\x1b[K{}{}", diagnose::printable(phase, 60), count));
    } else if (phase != phase_) {
      warn(total == 0 ? phase : fmt::format("{} ({})", phase, total));
    }
    phase_ = phase;
  }

 private:
  bool on_terminal_ = takes_escape_codes(STDERR_FILENO);
  std::string phase_;
};

check::Checkup check_with_progress(CheckRequest& request) {
  ProgressLine progress;
  request.options.progress = [&](const std::string& phase, std::size_t done, std::size_t total) {
    progress.show(phase, done, total);
  };
  return check::run_check(request.command, request.options);
}

int carry_out_check(const launch::Command& words) {
  CheckRequest request;
  if (const std::optional<std::string> reply = parse_check(words, request)) {
    print(*reply);
    return nothing_wrong;
  }
  check::CheckOptions& options = request.options;

  if (!request.no_profile)
    options.profile_directory = request.profiles.empty() ? record::own_profile_directory() : request.profiles;
  if (!request.compare.empty()) options.baseline = read_baseline(request.compare);
  std::optional<launch::ReportFile> saved;
  if (!request.save.empty()) saved.emplace(request.save);

  const check::Checkup checkup = check_with_progress(request);
  print(request.json  ? check::checkup_json(checkup)
        : request.env ? check::lines_to_paste(checkup)
                      : check::checkup_text(checkup, wants_colour()));
  const bool is_worse =
      std::ranges::count(checkup.findings, diagnose::cause::check_regression, &diagnose::Finding::cause) > 0;
  if (saved && is_worse && check::is_same_file(request.save, request.compare)) {
    warn(fmt::format("{} stays as it was, so that the next check finds the regression too", request.save));
  } else if (saved) {
    saved->write(check::checkup_json(checkup));
  }
  return checkup.findings.empty() ? nothing_wrong : found_something;
}

}  // namespace

int check_setup(const std::vector<std::string>& words) {
  try {
    return status_of([&] { return carry_out_check(words); });
  } catch (const check::Interrupted& interruption) {
    check::die_of(interruption);
  }
}

CommandManual check_manual() {
  CommandLine line(check_help);
  CheckRequest request;
  add_check_options(line, request);
  return line.manual();
}

}  // namespace mpimedic::cli
