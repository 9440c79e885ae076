#include "cli/explain_arguments.hpp"

#include "cli/command_line.hpp"
#include "cli/console.hpp"

namespace mpimedic::cli {
namespace {

constexpr launch::OptionName markdown_option{"--markdown", "MPIMEDIC_MARKDOWN"};

// A flag overrules the other format's variable.
ExplainRequest::Format format_of(const CommandLine& line, bool json, bool markdown) {
  if (json && markdown) {
    if (line.was_given(json_option) == line.was_given(markdown_option)) {
      throw launch::Failure(line.was_given(json_option)
                                ? "give only one of --json and --markdown"
                                : "give only one of MPIMEDIC_JSON and MPIMEDIC_MARKDOWN");
    }
    json = line.was_given(json_option);
  }
  if (json) return ExplainRequest::Format::json;
  return markdown ? ExplainRequest::Format::markdown : ExplainRequest::Format::text;
}

void add_explain_options(CommandLine& line, ExplainRequest& request, bool& json, bool& markdown) {
  line.add_switch(json_option, json, "Print JSON");
  line.add_switch(markdown_option, markdown, "Print a report for a ticket, with user names masked");
  line.add_value({"--job", "MPIMEDIC_JOB"}, {"ID"}, request.job,
                 "Find this Slurm job's output, and ask Slurm how it ended");
  line.add_value({"--mpi", "MPIMEDIC_MPI"}, {"NAME"}, request.mpi,
                 "The job's MPI, such as \"Open MPI 4.1\", if the log does not show it");
  line.add_list(launch::option::rules, value::path, request.rules,
                "A file or directory of more rules; may be repeated");
}

}  // namespace

ExplainRequest parse_explain_arguments(const std::vector<std::string>& words) {
  ExplainRequest request;
  bool json = false, markdown = false;
  CommandLine line(explain_help);
  add_explain_options(line, request, json, markdown);
  request.reply = line.parse_with_files(words, request.files).value_or("");
  request.format = format_of(line, json, markdown);
  return request;
}

CommandManual explain_manual() {
  ExplainRequest request;
  bool json = false, markdown = false;
  CommandLine line(explain_help);
  add_explain_options(line, request, json, markdown);
  return line.manual();
}

}  // namespace mpimedic::cli
