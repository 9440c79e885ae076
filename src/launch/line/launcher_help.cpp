#include "launch/line/launcher_help.hpp"

#include <map>

#include "launch/system/program_output.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

// What follows the names of an entry such as "  -n, --ntasks=N    how many", up to its description. Nothing
// if `option` is not among those names.
std::optional<std::string_view> text_after_names(std::string_view line, std::string_view option) {
  // A line that starts further in continues a description, which may mention any option.
  constexpr std::size_t deepest_entry = 8;
  const std::size_t indent = line.find_first_not_of(' ');
  if (indent > deepest_entry) return std::nullopt;
  std::string_view rest = line.substr(indent);
  rest = rest.substr(0, std::min(rest.find("  "), rest.find('\t')));
  bool is_named = false;
  for (std::size_t next = 0; next < rest.size() && rest[next] == '-'; next = rest.find_first_not_of(" ,|/")) {
    rest.remove_prefix(next);
    const std::string_view name = rest.substr(0, rest.find_first_of(" ,|/=["));
    is_named = is_named || name == option;
    rest.remove_prefix(name.size());
  }
  return is_named ? std::optional(rest.substr(0, rest.find_last_not_of(' ') + 1)) : std::nullopt;
}

// "FILE", "<arg0>" or "{host list}", but not two of these, an optional "[FILE]" or a sentence.
bool is_one_value(std::string_view text) {
  if (text.starts_with('{')) return text.find('}') == text.size() - 1;
  return !text.starts_with('[') && !contains(text, " ");
}

const std::string& help_of(const Command& command) {
  constexpr std::size_t most_bytes = 1 << 20;
  static std::map<Command, std::string> answers;
  const auto [answer, is_new] = answers.try_emplace(command);
  if (is_new) answer->second = output_of(command, std::chrono::seconds(10), most_bytes).text;
  return answer->second;
}

// If a flag were taken for an option with a value, the program would be started with our words as arguments.
bool bears_out(const std::string& next_word, Takes takes, Help help) {
  if (help == Help::exact) return true;
  if (next_word.empty() || next_word == ":" || next_word.starts_with('-')) return takes != Takes::one;
  const bool is_program = find_program(next_word, {"", true}).has_value();
  return takes == Takes::one ? !is_program : is_program && help != Help::omits_values;
}

}  // namespace

std::optional<Takes> takes_in_help(std::string_view help, std::string_view option) {
  for (const std::string_view line : split(help, "\r\n")) {
    const std::optional<std::string_view> rest = text_after_names(line, option);
    if (!rest) continue;
    if (rest->empty()) return Takes::nothing;
    if (rest->starts_with('=')) return Takes::one;
    if (contains(*rest, "[=")) return Takes::attached_only;
    return rest->starts_with(' ') && is_one_value(rest->substr(1)) ? std::optional(Takes::one) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Takes> ask_launcher(const Grammar& grammar, const std::string& launcher,
                                  std::string_view option, const std::string& next_word) {
  if (grammar.help == Help::none || launcher.empty()) return std::nullopt;
  Command command{launcher};
  for (const std::string_view word : split(grammar.help_arguments, " ")) command.emplace_back(word);
  const std::optional<Takes> takes = takes_in_help(help_of(command), option);
  return takes && bears_out(next_word, *takes, grammar.help) ? takes : std::nullopt;
}

}  // namespace mpimedic::launch
