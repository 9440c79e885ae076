#include "cli/manual_command.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/arguments.hpp"
#include "cli/check_command.hpp"
#include "cli/explain_arguments.hpp"
#include "cli/inspect_command.hpp"
#include "cli/manual/manual.hpp"
#include "cli/test_command.hpp"
#include "launch/system/failure.hpp"

namespace mpimedic::cli {
namespace {

Manuals all_manuals() {
  return {job_manual(run_help), job_manual(exec_help), inspect_manual(),
          check_manual(),       explain_manual(),      test_manual()};
}

bool asks_for_help(const std::string& word) { return word == help_option.name.flag || word == "-h"; }

std::string help_on(const std::string& name) {
  const Manuals manuals = all_manuals();
  for (const CommandManual& manual : manuals) {
    if (name == manual.help.name) return help_text(manual);
  }
  const bool is_in_overview = std::ranges::count(printing_commands, name, &PrintingCommand::name) > 0;
  if (name.empty() || asks_for_help(name) || is_in_overview) return overview_text(manuals);
  throw unknown_command(name);
}

}  // namespace

std::optional<std::string> manual_asked_for(const launch::Command& words) {
  if (words.empty()) return std::nullopt;
  const std::string& name = words.front();
  const std::string operand = words.size() > 1 ? words[1] : "";
  if (name == version_option.name.flag) return fmt::format("{}\n", version_line);
  if (asks_for_help(name)) return help_on("");
  if (name == help_command.name) return help_on(operand);
  if (name != completion_command.name && name != man_page_command.name) return std::nullopt;
  if (asks_for_help(operand)) return help_on(name);
  if (name == man_page_command.name) {
    if (words.size() == 1) return man_page(all_manuals());
    throw launch::Failure("man-page takes no arguments; read it with `mpimedic man-page | man -l -`");
  }
  if (words.size() == 2 && operand == "bash") return bash_completion(all_manuals());
  if (words.size() == 2 && operand == "zsh") return zsh_completion(all_manuals());
  throw launch::Failure("completion needs bash or zsh; for example: source <(mpimedic completion bash)");
}

}  // namespace mpimedic::cli
