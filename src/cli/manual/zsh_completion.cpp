// The completion script for zsh. It works from $fpath, and when it is sourced after compinit.
#include <fmt/ranges.h>

#include "cli/manual/manual.hpp"

namespace mpimedic::cli {
namespace {

constexpr const char* zsh_frame = R"sh(#compdef mpimedic
# Written by `mpimedic completion zsh`.

_mpimedic() {{
  local -a subcommands=({commands}
  )
  if ((CURRENT == 2)); then
    if [[ $PREFIX == -* ]]; then
      _arguments{options}
    else
      _describe -t commands command subcommands
    fi
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{cases}  esac
}}

if [[ $funcstack[1] == _mpimedic ]]; then _mpimedic "$@"; else compdef _mpimedic mpimedic; fi
)sh";

// For a field of a specification, inside single quotes.
std::string zsh_field(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '[' || c == ']' || c == ':' || c == '\\') escaped += '\\';
    escaped += c == '\'' ? std::string("'\\''") : std::string(1, c);
  }
  return escaped;
}

std::string zsh_action(const ValueKind& value) {
  switch (value.offer) {
    case Offer::file: return "_files";
    case Offer::directory: return "_files -/";
    case Offer::choice: return fmt::format("({})", fmt::join(value.choices, " "));
    case Offer::choices_with_commas:
      return fmt::format("_values -s , value {}", fmt::join(value.choices, " "));
    default: return " ";
  }
}

std::string zsh_options(const std::vector<OptionHelp>& options) {
  std::string text;
  for (const OptionHelp& option : options) {
    const bool has_value = option.value.name != nullptr;
    text += fmt::format(" \\\n        '{}{}{}[{}]", option.repeats ? "*" : "", option.name.flag,
                        has_value ? "=" : "", zsh_field(option.text));
    text += has_value ? fmt::format(":{}:{}'", zsh_field(option.value.name), zsh_action(option.value)) : "'";
  }
  return text;
}

std::string zsh_operands(Offer offer) {
  if (offer == Offer::command) return " '(-)1:program:_command_names -e' '*::argument:_normal'";
  return offer == Offer::file ? " '*:file:_files'" : "";
}

}  // namespace

std::string zsh_completion(const Manuals& manuals) {
  std::string commands, cases;
  for (const CommandManual& manual : manuals) {
    commands += fmt::format("\n    '{}:{}'", manual.help.name, zsh_field(manual.help.summary));
    cases += fmt::format("    {})\n      _arguments -S{}{} ;;\n", manual.help.name,
                         zsh_options(manual.options), zsh_operands(manual.help.offer));
  }
  for (const PrintingCommand& command : printing_commands) {
    commands += fmt::format("\n    '{}:{}'", command.name, zsh_field(command.summary));
    if (command.operand.name == nullptr) continue;
    cases += fmt::format("    {}) _arguments '1:{}:{}' ;;\n", command.name, command.operand.name,
                         zsh_action(command.operand));
  }
  return fmt::format(zsh_frame, fmt::arg("commands", commands), fmt::arg("cases", cases),
                     fmt::arg("options", zsh_options({help_option, version_option})));
}

}  // namespace mpimedic::cli
