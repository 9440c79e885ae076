#include "launch/system/shell_quote.hpp"

#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

bool is_plain_word(std::string_view word, bool is_first) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%=";
  // zsh expands a leading =, and a first word may be an assignment or a keyword.
  if (word.empty() || word.starts_with('=') || word.find_first_not_of(plain) != std::string_view::npos)
    return false;
  return !is_first ||
         !(contains(word, "=") ||
           is_listed(word, "case do done elif else esac fi for function if in select then time until while"));
}

}  // namespace

std::string quoted_for_shell(const Command& command) {
  std::string text;
  for (const std::string& word : command) {
    const bool is_first = text.empty();
    if (!is_first) text += ' ';
    if (is_plain_word(word, is_first)) {
      text += word;
      continue;
    }
    text += '\'';
    for (const char byte : word)
      text += byte == '\'' ? std::string_view("'\\''") : std::string_view(&byte, 1);
    text += '\'';
  }
  return text;
}

void print_command(const Command& command) {
  checked(write_all(STDOUT_FILENO, quoted_for_shell(command) + '\n') ? 0 : -1, "write to standard output");
}

}  // namespace mpimedic::launch
