#include "cli/explain_command.hpp"

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/explain_arguments.hpp"
#include "cli/explain_input.hpp"
#include "cli/explain_job.hpp"
#include "cli/explain_progress.hpp"
#include "diagnose/finding_text.hpp"
#include "diagnose/log/analysis.hpp"
#include "diagnose/markdown.hpp"
#include "diagnose/printable.hpp"
#include "diagnose/report_text.hpp"
#include "launch/scheduler/slurm_verdict.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/text.hpp"
#include "launch/watch/logged_positions.hpp"

namespace mpimedic::cli {
namespace {

using Format = ExplainRequest::Format;

// A log of JSON lines starts in the same way, so the text is read as both.
class PossibleReport {
 public:
  void add(std::string_view text) {
    constexpr std::size_t most_bytes = 64 << 20;
    if (is_none_) return;
    text_ += text;
    const std::size_t start = text_.find_first_not_of("\xef\xbb\xbf \t\r\n");
    is_none_ = text_.size() > most_bytes || (start != std::string::npos && text_[start] != '{');
    if (is_none_) text_ = {};
  }

  const std::string& text() const { return text_; }

  std::optional<diagnose::Report> read(const std::string& path) const try {
    std::optional<diagnose::Report> report = diagnose::read_report(text_);
    if (!report && launch::contains(text_.substr(0, 32), "\"schema\": "))
      throw std::runtime_error("it is cut short or is no JSON");
    return report;
  } catch (const std::runtime_error& error) {
    throw launch::Failure(fmt::format("{} is a report that cannot be read: {}", path, error.what()));
  }

 private:
  std::string text_;
  bool is_none_ = false;
};

// Returns what kept files from being read to their end. `users` may be null.
std::vector<std::string> read_logs(const std::vector<std::string>& paths, diagnose::LogAnalysis& analysis,
                                   diagnose::UserNames* users, PossibleReport& report) {
  std::uint64_t total = 0;
  for (const std::string& path : paths) total += log_size(path);
  ProgressBar bar(total);
  std::vector<std::string> problems;
  std::uint64_t done = 0;
  for (const std::string& path : paths) {
    analysis.begin_file(path == standard_input ? "<stdin>" : path);
    std::uint64_t in_file = 0;
    std::string problem = read_log(path, [&](std::string_view text, std::uint64_t offset) {
      analysis.feed(text);
      if (paths.size() == 1) report.add(text);
      if (users != nullptr) users->learn(text);
      in_file = offset;
      bar.show(done + in_file);
    });
    done += in_file;
    if (!problem.empty()) problems.push_back(std::move(problem));
  }
  return problems;
}

std::string origin_of(const diagnose::FirstError& error) {
  return fmt::format("{}{}{}", error.layer.empty() ? "the program or one of its libraries" : error.layer,
                     error.rank >= 0 ? fmt::format(", on rank {}", error.rank) : "",
                     error.node.empty() ? "" : ", on node " + error.node);
}

std::string verdict_without_findings(const diagnose::Diagnosis& diagnosis) {
  if (diagnosis.lines == 0)
    return diagnosis.failed ? "The job failed, and its output is empty." : "The log is empty.";
  if (diagnosis.first_error) {
    return fmt::format(
        diagnosis.failed
            ? fmt::runtime("The job failed, but its output shows no known cause. The first error comes from "
                           "{}, and what comes after it probably follows from it.")
            : fmt::runtime("The log does not show whether the job failed, or any known cause. But this reads "
                           "like an error from {}."),
        origin_of(*diagnosis.first_error));
  }
  if (!diagnosis.failed)
    return fmt::format("No sign of a failure in the {} line{} read.", diagnosis.lines,
                       diagnosis.lines == 1 ? "" : "s");
  return "The job failed, but its output shows no error. Run the job again under `mpimedic run`.";
}

std::string first_error_line(const diagnose::Diagnosis& diagnosis) {
  return diagnosis.first_error
             ? diagnose::printable(diagnose::evidence_text(diagnosis.first_error->line, SIZE_MAX)) + '\n'
             : "";
}

std::string text_of(const diagnose::Diagnosis& diagnosis) {
  if (!diagnosis.findings.empty()) return diagnose::findings_text(diagnosis.findings, "");
  return verdict_without_findings(diagnosis) + '\n' + (diagnosis.first_error ? "  " : "") +
         first_error_line(diagnosis) + diagnose::harmless_text(diagnosis.harmless, "");
}

constexpr const char* markdown_footer = "Written by mpimedic " MPIMEDIC_VERSION ", with user names masked.";

std::string markdown_of(const diagnose::Diagnosis& diagnosis, const diagnose::Rules& rules,
                        diagnose::UserNames users) {
  std::string context = diagnosis.findings.empty() ? verdict_without_findings(diagnosis) + ' ' : "";
  std::erase(context, '`');
  if (const std::string setup = rules.describe(diagnosis.setup); !setup.empty())
    context += "Setup: " + setup + ". ";
  return diagnose::findings_markdown({.findings = diagnosis.findings,
                                      .details = first_error_line(diagnosis),
                                      .footer = context + markdown_footer},
                                     std::move(users));
}

int print_again(const diagnose::Report& report, const std::string& json, Format format,
                diagnose::UserNames users) {
  switch (format) {
    case Format::text: print(diagnose::report_text(report)); break;
    case Format::json: print(json.substr(json.find('{'))); break;
    case Format::markdown: print(diagnose::report_markdown(report, markdown_footer, std::move(users))); break;
  }
  return report.findings.empty() ? nothing_wrong : found_something;
}

int carry_out(ExplainRequest request) {
  if (!request.reply.empty()) {
    print(request.reply);
    return nothing_wrong;
  }
  const diagnose::Rules rules = diagnose::Rules::load(request.rules);
  diagnose::AnalysisOptions options;
  if (!request.mpi.empty()) options.setup = rules.setup_named(request.mpi);
  FoundJob job;
  if (!request.job.empty()) {
    job = find_job(request.job, request.files);
    request.files = job.files;
    options.setup.scheduler = "slurm";
    options.failed = job.record && launch::has_ended_badly(*job.record);
  } else if (request.files.empty()) {
    if (isatty(STDIN_FILENO) == 1) warn("reading standard input; paste the job's output and press Ctrl-D");
    request.files.emplace_back(standard_input);
  }

  request.files = with_files_of_folders(request.files);
  launch::LoggedPositions positions;
  options.on_own_line = [&](const diagnose::LogLine& line) { positions.add(line.text); };
  diagnose::LogAnalysis analysis(rules, options);
  diagnose::UserNames users;
  for (const char* variable : {"USER", "LOGNAME", "HOME"})
    users.add(launch::file_name(launch::environment_value(variable)));
  PossibleReport stored;
  std::vector<std::string> problems =
      read_logs(request.files, analysis, request.format == Format::markdown ? &users : nullptr, stored);
  if (const auto report = stored.text().empty() ? std::nullopt : stored.read(request.files.front()))
    return print_again(*report, stored.text(), request.format, std::move(users));
  diagnose::Diagnosis diagnosis = analysis.finish();
  positions.add_finding(rules, diagnosis);
  if (job.record) {
    launch::apply_verdict(*job.record, rules, diagnosis);
    users.add(job.record->user);
  }
  problems.insert(problems.end(), job.problems.begin(), job.problems.end());
  for (const std::string& problem : problems) warn(problem);
  if (request.files.empty() && diagnosis.findings.empty()) return could_not_do_it;
  switch (request.format) {
    case Format::text: print(text_of(diagnosis)); break;
    case Format::json:
      print(diagnose::report_json({.findings = diagnosis.findings, .first_error = diagnosis.first_error}));
      break;
    case Format::markdown: print(markdown_of(diagnosis, rules, std::move(users))); break;
  }
  if (!diagnosis.findings.empty()) return found_something;
  return problems.empty() ? nothing_wrong : could_not_do_it;
}

}  // namespace

int explain(const std::vector<std::string>& words) {
  return status_of([&] { return carry_out(parse_explain_arguments(words)); });
}

}  // namespace mpimedic::cli
