#include "diagnose/log/script_text.hpp"

#include <algorithm>
#include <array>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

// Frames start with "#" too, and so do the complaints of some programs.
bool is_comment(std::string_view message) {
  if (!message.starts_with('#') || message.starts_with("#  ")) return false;
  const std::size_t marks = take_while(message, [](char c) { return c == '#'; }).size();
  if (marks > 2 || message.empty() || is_digit(message.front())) return false;
  skip_blanks(message);
  return !starts_like(message, "error") && !starts_like(message, "fatal");
}

bool mentions_a_message(std::string_view command) {
  for (const std::string_view word : {"if ", "elif ", "while ", "until ", "! "}) take(command, word);
  constexpr std::array<std::string_view, 11> commands{"grep ", "egrep ",  "fgrep ", "zgrep ",
                                                      "echo ", "printf ", "awk '",  "sed -",
                                                      "[[ ",   "case \"", "case $"};
  // The first letter settles it for nearly every line.
  const auto starts = [command](std::string_view word) {
    return command.starts_with(word.front()) && command.starts_with(word);
  };
  return std::ranges::any_of(commands, starts) || holds(command, "| grep ");
}

}  // namespace

ScriptText script_text_in(std::string_view message) {
  if (is_comment(message)) return ScriptText::mention;
  std::string_view command = message;
  // A prompt, or a plus for each level of the shell.
  const bool is_traced =
      (take(command, "$") || !take_while(command, [](char c) { return c == '+'; }).empty()) &&
      take(command, " ");
  if (mentions_a_message(is_traced ? command : message)) return ScriptText::mention;
  return is_traced ? ScriptText::setting : ScriptText::none;
}

}  // namespace mpimedic::diagnose::logs
