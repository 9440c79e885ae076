// --help
#include <fmt/core.h>

#include "check/report/tables.hpp"
#include "cli/manual/manual.hpp"

namespace mpimedic::cli {
namespace {

constexpr std::size_t option_width = 28;
constexpr std::size_t command_width = 20;

std::string help_row(std::string_view name, const ValueKind& value, std::string_view text,
                     std::size_t width) {
  const std::string start = fmt::format("  {} {}", name, value.name != nullptr ? value.name : "");
  return check::wrapped(fmt::format("{:<{}} {}", start, width - 1, text), width);
}

std::string help_row(const OptionHelp& option, std::size_t width) {
  const std::string flag =
      option.name.flag == std::string_view(help_option.name.flag) ? "-h, --help" : option.name.flag;
  std::string row = help_row(flag, option.value, option.text, width);
  if (option.name.variable == nullptr) return row;
  return fmt::format("{}{:{}}[{}]\n", row, "", width, option.name.variable);
}

}  // namespace

std::string overview_text(const Manuals& manuals) {
  std::string text = fmt::format("{}.\n\nUsage: mpimedic COMMAND [OPTIONS] ...\n\nCommands:\n", purpose);
  for (const CommandManual& manual : manuals)
    text += help_row(manual.help.name, {}, manual.help.summary, command_width);
  for (const PrintingCommand& command : printing_commands)
    text += help_row(command.name, command.operand, command.summary, command_width);
  text += "\nOptions:\n" + help_row(help_option, command_width) + help_row(version_option, command_width);
  text += "\nExamples:\n";
  for (const CommandManual& manual : manuals) text += fmt::format("  {}\n", manual.help.examples[0].command);
  return text;
}

std::string help_text(const CommandManual& manual) {
  const CommandHelp& help = manual.help;
  std::string text = fmt::format("{}\nUsage: mpimedic {} [OPTIONS] {}\n\nOptions:\n",
                                 check::wrapped(help.description, 0), help.name, help.operands);
  for (const OptionHelp& option : manual.options) text += help_row(option, option_width);
  text += fmt::format("\n{}\n{}\nExamples:\n", check::wrapped(about_variables, 0),
                      check::wrapped(fmt::format("Exit status: {}", help.exit_status), 0));
  for (const Example& example : help.examples)
    text += fmt::format("  # {}\n  {}\n", example.purpose, example.command);
  return text;
}

}  // namespace mpimedic::cli
