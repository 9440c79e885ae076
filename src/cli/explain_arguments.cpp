#include "cli/explain_arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"
#include "record/settings.hpp"

namespace mpimedic::cli {
namespace {

using Format = ExplainRequest::Format;
using launch::Failure;

constexpr const char* footer =
    R"(Exit status: 0 if nothing is wrong, 1 for findings, 2 if it could not be done.

Example:
  mpimedic explain slurm-1234.out)";

bool is_on(const char* variable) {
  const std::string_view text = launch::environment_value(variable);
  if (text.empty()) return false;
  if (const std::optional<bool> on = record::parse_switch(text)) return *on;
  throw Failure(
      fmt::format("bad value '{}' for {}; give 1, true, yes or on, or 0, false, no or off", text, variable));
}

Format format_of(bool json, bool markdown, const char* both) {
  if (json && markdown) throw Failure(fmt::format("give only one of {}", both));
  if (json) return Format::json;
  return markdown ? Format::markdown : Format::text;
}

}  // namespace

ExplainRequest parse_explain_arguments(const std::vector<std::string>& words) {
  ExplainRequest request;
  request.mpi = launch::environment_value("MPIMEDIC_MPI");
  bool json = false;
  bool markdown = false;
  CLI::App app("Names the cause and the fix from a job's output.", "mpimedic explain");
  app.set_version_flag("--version", "mpimedic " MPIMEDIC_VERSION, "Print the version and exit");
  app.add_option("FILE", request.files, "The output of one job, plain or gzip; - or none for\nstandard input")
      ->type_name("");
  const CLI::Option* json_flag = app.add_flag("--json", json, "Print JSON\n[MPIMEDIC_JSON]");
  const CLI::Option* markdown_flag = app.add_flag(
      "--markdown", markdown, "Print a report for a ticket, with user names masked\n[MPIMEDIC_MARKDOWN]");
  app.add_option("--mpi", request.mpi,
                 "The job's MPI, such as \"Open MPI 4.1\", if the log does\nnot show it\n[MPIMEDIC_MPI]")
      ->type_name("NAME")
      ->take_last();
  app.add_option("--rules", request.rules,
                 "A file or directory of more rules; may be repeated\n[MPIMEDIC_RULES]")
      ->type_name("PATH")
      ->allow_extra_args(false);
  app.get_formatter()->column_width(24);
  app.footer(footer);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    request.reply = app.help();
    return request;
  } catch (const CLI::CallForVersion& version) {
    request.reply = std::string(version.what()) + '\n';
    return request;
  } catch (const CLI::ParseError& error) {
    throw Failure(fmt::format("{}; see `mpimedic explain --help`", error.what()));
  }
  request.format = json_flag->count() + markdown_flag->count() > 0
                       ? format_of(json, markdown, "--json and --markdown")
                       : format_of(is_on("MPIMEDIC_JSON"), is_on("MPIMEDIC_MARKDOWN"),
                                   "MPIMEDIC_JSON and MPIMEDIC_MARKDOWN");
  return request;
}

}  // namespace mpimedic::cli
