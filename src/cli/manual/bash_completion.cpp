// The completion script for bash. It works with the bash-completion package and without it.
#include <fmt/ranges.h>

#include "cli/manual/manual.hpp"

namespace mpimedic::cli {
namespace {

constexpr const char* bash_engine = R"sh(
# Completes $cur: _mpimedic_offer KIND [CHOICE...]
_mpimedic_offer() {
  local start=
  case $1 in
    file) compopt -o default ;;
    directory) compopt -o dirnames ;;
    command) compopt -o default; mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
    choices_with_commas) start=${cur%"${cur##*,}"} ;&
    choice) mapfile -t COMPREPLY < <(compgen -P "$start" -W "${*:2}" -- "${cur#"$start"}") ;;
  esac
}

_mpimedic() {
  local cur=${COMP_WORDS[COMP_CWORD]} flags=() operands=(nothing) awaited='' flag='' first=0 i word
  local -A values=()
  COMPREPLY=()
  if ((COMP_CWORD > 1)); then _mpimedic_describe "${COMP_WORDS[1]}"; else _mpimedic_describe ''; fi

  # bash makes words of their own of = and :
  for ((i = 2; i < COMP_CWORD && first == 0; ++i)); do
    word=${COMP_WORDS[i]}
    if [[ $word == [=:] ]]; then awaited=$flag
    elif [[ -n $awaited ]]; then awaited=
    elif [[ $word == -- ]]; then first=$((i + 1))
    elif [[ $word == -* ]]; then flag=$word awaited=${values[$word]+$word}
    elif [[ ${operands[0]} == command ]]; then first=$i
    fi
  done

  if [[ -n $awaited ]]; then
    cur=${cur#=}
    # shellcheck disable=SC2086
    _mpimedic_offer ${values[$awaited]-nothing}
  elif ((first == 0)) && [[ $cur == -* ]]; then
    _mpimedic_offer choice "${flags[@]}"
  elif [[ ${operands[0]} != command ]] || ((first == 0 || first == COMP_CWORD)); then
    _mpimedic_offer "${operands[@]}"
  elif declare -F _command_offset >/dev/null; then
    _command_offset "$first"
  else
    _mpimedic_offer file
  fi
}

complete -F _mpimedic mpimedic
)sh";

// The arguments of _mpimedic_offer.
std::string bash_offer(const ValueKind& value) {
  constexpr std::array kinds{"nothing", "file", "directory", "command", "choice", "choices_with_commas"};
  return fmt::format("{}{}{}", kinds.at(static_cast<std::size_t>(value.offer)),
                     value.choices.empty() ? "" : " ", fmt::join(value.choices, " "));
}

std::string bash_case(std::string_view command, const std::vector<OptionHelp>& options,
                      const ValueKind& operands) {
  std::vector<std::string> flags, values;
  for (const OptionHelp& option : options) {
    flags.emplace_back(option.name.flag);
    if (option.value.name != nullptr)
      values.push_back(fmt::format("[{}]='{}'", option.name.flag, bash_offer(option.value)));
  }
  return fmt::format("    '{}')\n      flags=({})\n      values=({})\n      operands=({}) ;;\n", command,
                     fmt::join(flags, " "), fmt::join(values, " "), bash_offer(operands));
}

}  // namespace

std::string bash_completion(const Manuals& manuals) {
  std::vector<std::string_view> names(command_names.begin(), command_names.end());
  std::string cases;
  for (const CommandManual& manual : manuals)
    cases += bash_case(manual.help.name, manual.options, {manual.help.operands, manual.help.offer});
  for (const PrintingCommand& command : printing_commands) {
    names.emplace_back(command.name);
    cases += bash_case(command.name, {}, command.operand);
  }
  return fmt::format(
      "# Written by `mpimedic completion bash`.\n\n_mpimedic_describe() {{\n  case $1 in\n{}{}  esac\n}}\n{}",
      bash_case("", {help_option, version_option}, {"COMMAND", Offer::choice, names}), cases, bash_engine);
}

}  // namespace mpimedic::cli
