#include "guard/start/shell_command.hpp"

#include <paths.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <vector>

#include "guard/start/child_environment.hpp"
#include "record/settings.hpp"
#include "record/text.hpp"

namespace mpimedic::guard::start {
namespace {

// Linux takes no longer argument.
constexpr std::size_t longest_command = (128 << 10) - 1;

std::string as_shell_word(std::string_view text) {
  std::string word = " '";
  for (const char letter : text) letter == '\'' ? word.append("'\\''") : word.append(1, letter);
  return word + '\'';
}

}  // namespace

std::optional<std::string> command_with_guard(const char* command) try {
  const ChildEnvironment child({_PATH_BSHELL, false}, environ);
  if (command == nullptr || !child.adds_guard()) return std::nullopt;
  std::vector<char*> room(child.room() / sizeof(char*) + 1);
  std::string line = "export";
  for (char* const* entry = child.changed(room.data()); *entry != nullptr; ++entry) {
    // Other users can read this line.
    if (!child.has_entry(*entry) && record::assignment_in(*entry).name != record::variable::link)
      line += as_shell_word(*entry);
  }
  // The last word is the shell's name in its messages, as the C library gives it.
  line += "; exec " _PATH_BSHELL " -c" + as_shell_word(command) + " sh";
  return line.size() <= longest_command ? std::optional(line) : std::nullopt;
} catch (const std::bad_alloc&) {
  return std::nullopt;
}

}  // namespace mpimedic::guard::start
