#include "launch/scheduler/slurm_job.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <ctime>
#include <filesystem>
#include <map>

#include "launch/system/failure.hpp"
#include "launch/system/program_output.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

using SlurmFields = std::map<std::string_view, std::string>;

// The name comes last, since it may hold the separator.
constexpr std::string_view sacct_columns =
    "JobID,JobIDRaw,State,ExitCode,Elapsed,Timelimit,End,User,NodeList,WorkDir";

// Values that may hold spaces end their line.
void read_scontrol_line(std::string_view line, SlurmFields& fields) {
  while (!line.empty()) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) return;
    const std::string_view key = line.substr(0, equals);
    line.remove_prefix(equals + 1);
    const bool is_text =
        is_listed(key, "AdminComment Command Comment JobName StdErr StdOut SubmitLine WorkDir");
    const std::string_view value = is_text ? line : line.substr(0, line.find(' '));
    fields.try_emplace(key, value == "(null)" ? "" : value);
    line.remove_prefix(value.size());
  }
}

SlurmJob job_from_scontrol(SlurmFields& fields) {
  SlurmJob job;
  job.source = "scontrol";
  job.id = job.raw_id = fields["JobId"];
  if (fields.contains("ArrayTaskId")) job.id = fields["ArrayJobId"] + '_' + fields["ArrayTaskId"];
  if (fields.contains("HetJobOffset")) job.id = fields["HetJobId"] + '+' + fields["HetJobOffset"];
  job.name = fields["JobName"];
  job.user = fields["UserId"].substr(0, fields["UserId"].find('('));
  job.state = fields["JobState"];
  job.exit_code = fields["ExitCode"];
  job.elapsed = fields["RunTime"];
  job.limit = fields["TimeLimit"];
  job.end = fields["EndTime"];
  job.first_node = fields["BatchHost"];
  job.node_count = fields["NumNodes"];
  job.restarts = fields["Restarts"];
  job.sluid = fields["SLUID"];
  job.directory = fields["WorkDir"];
  job.output = fields["StdOut"];
  job.error = fields["StdErr"];
  return job;
}

// Of "a[03-05,9],b1".
std::string first_node_of(std::string_view list) {
  const std::size_t end = list.find_first_of("[,");
  std::string node(list.substr(0, end));
  if (end != std::string_view::npos && list[end] == '[') node += split(list.substr(end + 1), "-,]").front();
  return node;
}

SlurmJob job_from_sacct(SlurmFields& fields) {
  constexpr std::string_view by = " by ";
  const std::string& state = fields["State"];
  SlurmJob job;
  job.source = "sacct";
  job.id = fields["JobID"];
  job.raw_id = fields["JobIDRaw"];
  job.name = fields["JobName"];
  job.user = fields["User"];
  job.state = state.substr(0, state.find(' '));
  if (contains(state, by)) job.cancelled_by = state.substr(state.find(by) + by.size());
  job.exit_code = fields["ExitCode"];
  job.elapsed = fields["Elapsed"];
  job.limit = fields["Timelimit"];
  job.end = fields["End"];
  job.first_node = first_node_of(fields["NodeList"]);
  job.directory = fields["WorkDir"];
  job.output = fields["StdOut"];
  job.error = fields["StdErr"];
  return job;
}

// Empty, with the reason added to `why_not`, if the program fails.
std::string answer_of(const Command& command, std::string& why_not) {
  constexpr std::size_t most_bytes = 64 << 20;
  std::string reason = "it is not on PATH";
  if (find_program(command.front())) {
    ProgramOutput output = output_of(command, std::chrono::seconds(60), most_bytes);
    if (output.succeeded) return std::move(output.text);
    reason = output.text.empty() ? "it gave no answer" : output.text.substr(0, output.text.find('\n'));
  }
  why_not += fmt::format("{}{}: {}", why_not.empty() ? "" : "; ", command.front(), reason);
  return "";
}

std::vector<SlurmJob> accounted_jobs(const std::string& id, std::string& why_not) {
  const auto ask = [&id](std::string_view more_columns, std::string& reasons) {
    return answer_of({"sacct", "--jobs=" + id, "--parsable2",
                      fmt::format("--format={},{}JobName", sacct_columns, more_columns)},
                     reasons);
  };
  // Older versions do not record the output's place, and refuse to be asked.
  std::string reasons = why_not;
  const std::string text = ask("StdOut,StdErr,", reasons);
  if (contains(reasons, "Invalid field")) return parse_sacct(ask("", why_not));
  why_not = reasons;
  return parse_sacct(text);
}

std::optional<SlurmJob> job_meant(const std::vector<SlurmJob>& jobs, const std::string& id) {
  for (const SlurmJob& job : jobs) {
    if (job.id == id || job.id == id + "+0") return job;
  }
  const bool is_array = jobs.size() > 1 && jobs.front().id.starts_with(id + '_');
  if (!is_array) return jobs.empty() ? std::nullopt : std::optional(jobs.front());

  const auto failed = std::ranges::find_if(
      jobs, [](const SlurmJob& job) { return !is_listed(job.state, "COMPLETED PENDING RUNNING"); });
  const SlurmJob& example = failed != jobs.end() ? *failed : jobs.back();
  throw Failure(fmt::format("job {} is an array; name one of its tasks, such as --job {}, which is {}", id,
                            example.id, example.state));
}

// As sbatch fills in a file's name for the batch step.
std::string filled_in(std::string_view pattern, const SlurmJob& job) {
  const std::vector<std::string_view> array = split(job.id, "_");
  const bool in_array = array.size() > 1;
  const std::string_view task = in_array ? array.back() : "4294967294";
  const std::string_view restarts = job.restarts.empty() ? std::string_view("0") : job.restarts;
  const std::map<char, std::string_view> values{{'%', "%"},
                                                {'A', in_array ? array.front() : job.raw_id},
                                                {'a', task},
                                                {'b', task.substr(std::max<std::size_t>(task.size(), 1) - 1)},
                                                {'J', job.raw_id},
                                                {'j', job.raw_id},
                                                {'N', job.first_node},
                                                {'n', "0"},
                                                {'r', restarts},
                                                {'S', job.sluid},
                                                {'s', "batch"},
                                                {'t', "0"},
                                                {'u', job.user},
                                                {'x', job.name}};
  std::string name;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::size_t letter =
        pattern[at] == '%' ? pattern.find_first_not_of("0123456789", at + 1) : pattern.size();
    const auto value = letter < pattern.size() ? values.find(pattern[letter]) : values.end();
    if (value == values.end()) {
      name += pattern[at];
      continue;
    }
    constexpr std::size_t widest = 10;
    const std::size_t width =
        std::min(parse_number<std::size_t>(pattern.substr(at + 1, letter - at - 1)).value_or(0), widest);
    if (contains("AabJjnrt", pattern.substr(letter, 1)) && width > value->second.size())
      name.append(width - value->second.size(), '0');
    name += value->second;
    at = letter;
  }
  return name;
}

}  // namespace

std::vector<SlurmJob> parse_scontrol(std::string_view text) {
  std::vector<SlurmFields> records;
  for (const std::string_view line : split(text, "\r\n")) {
    if (line.starts_with("JobId=")) records.emplace_back();
    if (!records.empty()) read_scontrol_line(line, records.back());
  }
  std::vector<SlurmJob> jobs;
  jobs.reserve(records.size());
  for (SlurmFields& fields : records) jobs.push_back(job_from_scontrol(fields));
  return jobs;
}

std::vector<SlurmStep> parse_steps(std::string_view text) {
  std::vector<SlurmStep> steps;
  for (const std::string_view word : split(text, " \r\n")) {
    const auto [key, value] = assignment_in(word);
    const std::vector<std::string_view> parts = split(value, key == "StepId" ? "." : ":");
    if (parts.size() != 2) continue;
    if (key == "StepId") steps.push_back({std::string(parts[0]), std::string(parts[1]), {}, {}});
    if (key != "SrunHost:Pid" || steps.empty()) continue;
    steps.back().srun_host = parts[0];
    steps.back().srun_pid = parts[1];
  }
  return steps;
}

std::vector<SlurmJob> parse_sacct(std::string_view text) {
  std::vector<SlurmJob> jobs;
  std::vector<std::string_view> heading;
  for (const std::string_view line : split(text, "\r\n")) {
    const std::vector<std::string_view> values = split(line, "|");
    if (heading.empty() && line.starts_with("JobID|")) {
      heading = values;
    } else if (!heading.empty() && values.size() >= heading.size()) {
      SlurmFields fields;
      for (std::size_t i = 0; i < heading.size(); ++i) fields[heading[i]] = values[i];
      fields[heading.back()] = line.substr(values[heading.size() - 1].data() - line.data());
      SlurmJob job = job_from_sacct(fields);
      if (!contains(job.id, ".")) {
        jobs.push_back(std::move(job));
      } else if (!jobs.empty() && job.state == "OUT_OF_MEMORY" && jobs.back().step_out_of_memory.empty()) {
        jobs.back().step_out_of_memory = job.id;
      }
    }
  }
  return jobs;
}

SlurmAnswer ask_slurm(const std::string& id) {
  const std::vector<std::string_view> numbers = split(id, "_+");
  if (numbers.size() > 2 || !std::ranges::all_of(numbers, [](std::string_view one) {
        return parse_number<std::uint32_t>(one).has_value();
      })) {
    throw Failure(fmt::format(
        "'{}' is not the id of a Slurm job; give one such as 1234, or 1234_7 for a task of an array", id));
  }
  unsetenv("SLURM_TIME_FORMAT");
  SlurmAnswer answer;
  answer.job = job_meant(parse_scontrol(answer_of({"scontrol", "show", "job", id}, answer.why_not)), id);
  const std::optional<SlurmJob> accounted = job_meant(accounted_jobs(id, answer.why_not), id);
  if (!answer.job) {
    answer.job = accounted;
  } else if (accounted) {
    answer.job->cancelled_by = accounted->cancelled_by;
    answer.job->step_out_of_memory = accounted->step_out_of_memory;
    // While a job's processes are being ended, only the accounts say why.
    if (answer.job->state == "COMPLETING" && accounted->state != "RUNNING")
      answer.job->state = accounted->state;
  }
  return answer;
}

std::vector<std::string> output_files(const SlurmJob& job) {
  const std::string usual = contains(job.id, "_") ? "slurm-%A_%a.out" : "slurm-%j.out";
  std::vector<std::string> files;
  for (const std::string& pattern : {job.output.empty() ? usual : job.output, job.error}) {
    if (pattern.empty()) continue;
    // scontrol fills in some patterns itself, and what it puts there may hold a percent sign.
    std::string file = std::filesystem::path(job.directory) / pattern;
    if (access(file.c_str(), F_OK) != 0)
      file = std::filesystem::path(job.directory) / filled_in(pattern, job);
    if (std::ranges::find(files, file) == files.end()) files.push_back(std::move(file));
  }
  return files;
}

bool was_written_after(const std::string& file, const SlurmJob& job) {
  // Slurm gives a job's processes time to end, and clocks differ.
  constexpr std::time_t slack_seconds = 600;
  std::tm end{};
  end.tm_isdst = -1;
  struct stat status {};
  if (contains(file_name(file), split(job.id, "_+").front()) || stat(file.c_str(), &status) != 0)
    return false;
  return strptime(job.end.c_str(), "%Y-%m-%dT%H:%M:%S", &end) != nullptr &&
         status.st_mtime > std::mktime(&end) + slack_seconds;
}

}  // namespace mpimedic::launch
