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
  std::string save, compare, profiles, timeout, launch_timeout, gpu_vendor;
};

void add_check_options(CommandLine& line, CheckRequest& request) {
  line.add_switch(json_option, request.json, "Print JSON");
  line.add_switch(env_option, request.env, "Print only the verified fix, as lines for a shell");
  line.add_value({"--io", "MPIMEDIC_IO"}, value::directory, request.options.io_directory,
                 "Try each way of doing MPI-IO in this directory");
  line.add_value({"--save", "MPIMEDIC_SAVE"}, value::file, request.save, "Keep the result, for --compare");
  line.add_value({"--compare", "MPIMEDIC_COMPARE"}, value::file, request.compare,
                 "Report cells that have broken or become much slower");
  line.add_value({"--profiles", record::variable::profiles}, value::directory, request.profiles,
                 "Where the profile for --gpu=auto goes, if not to ~/.cache/mpimedic/profiles");
  line.add_switch({"--no-profile", "MPIMEDIC_NO_PROFILE"}, request.no_profile, "Write no profile");
  line.add_switch({"--thread-multiple", "MPIMEDIC_THREAD_MULTIPLE"}, request.options.thread_multiple,
                  "Check with MPI_THREAD_MULTIPLE, for a compiled program that asks for it");
  line.add_value({"--gpu-vendor", "MPIMEDIC_GPU_VENDOR"}, {"VENDOR", Offer::choice, record::gpu_vendor_names},
                 request.gpu_vendor,
                 "Whose GPUs to check: nvidia, amd or intel; by default the program's, or the first found");
  line.add_value({"--timeout", "MPIMEDIC_TIMEOUT"}, value::seconds, request.timeout,
                 "The time limit of each exchange in a cell (4)");
  line.add_value({"--launch-timeout", "MPIMEDIC_LAUNCH_TIMEOUT"}, value::seconds, request.launch_timeout,
                 "The time for the ranks to start, and for a script to reach MPI_Init (300)");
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

void read_time_limit(const std::string& text, const char* flag, std::chrono::milliseconds& limit) {
  if (text.empty()) return;
  const std::optional<std::int64_t> milliseconds = record::parse_seconds(text);
  if (!milliseconds)
    throw Failure(fmt::format("bad value '{}' for {}; give a positive number of seconds", text, flag));
  limit = std::chrono::milliseconds(*milliseconds);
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
  read_time_limit(request.timeout, "--timeout", options.limits.cell);
  read_time_limit(request.launch_timeout, "--launch-timeout", options.limits.launch);
  options.gpu_vendor = record::named<record::GpuVendor>(request.gpu_vendor);
  if (!options.gpu_vendor && !request.gpu_vendor.empty())
    throw Failure(
        fmt::format("bad value '{}' for --gpu-vendor; give nvidia, amd or intel", request.gpu_vendor));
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
