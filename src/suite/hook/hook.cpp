// Preloaded into every process of a test, for what cannot be seen from its command line. It exports nothing.
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <span>

#include "record/text.hpp"
#include "suite/hook/older_names.hpp"
#include "suite/hook/protocol.hpp"

namespace mpimedic::suite::hook {
namespace {

bool is_spectrum_launcher(std::string_view path) {
  return record::is_listed(record::file_name(path), "jsrun lrun");
}

// As in `env -i jsrun`, where this library would not be loaded into jsrun.
bool hides_launcher(std::span<char*> arguments_of_env) {
  bool drops_preload = false;
  bool is_value = false;
  for (const std::string_view word : arguments_of_env) {
    if (!is_value && !word.starts_with('-') && !record::contains(word, "="))
      return drops_preload && is_spectrum_launcher(word);
    drops_preload |=
        record::is_listed(word, "- -i --ignore-environment") || record::contains(word, "LD_PRELOAD");
    is_value = record::is_listed(word, "-u --unset -C --chdir");
  }
  return false;
}

// A script may start jsrun by any path. Before that has done anything, it becomes a step with the same words.
void divert_launcher(std::span<char*> words) {
  char* command = std::getenv(variable::command);
  char* path = reinterpret_cast<char*>(getauxval(AT_EXECFN));
  if (std::getenv(variable::test) == nullptr || command == nullptr || path == nullptr || words.empty())
    return;
  if (record::file_name(path) == "env" ? !hides_launcher(words.subspan(1)) : !is_spectrum_launcher(path))
    return;

  // For a script, the kernel has put the interpreter and at most one option before the path.
  std::size_t own = 0;
  if (record::file_name(words.front()) != record::file_name(path)) {
    for (std::size_t i = 1; i < std::min<std::size_t>(words.size(), 3) && own == 0; ++i) {
      if (std::string_view(words[i]) == path) own = i;
    }
  }
  std::vector<char*> step{command, const_cast<char*>(verb::launcher), path};
  for (char* word : words.subspan(own + 1)) step.push_back(word);
  step.push_back(nullptr);
  execv(command, step.data());
}

// glibc gives constructors the arguments of main.
__attribute__((constructor)) void at_load(int count, char** words) {
  const int saved_errno = errno;
  divert_launcher({words, static_cast<std::size_t>(count)});
  if (const char* renamings = std::getenv(variable::renamings)) {
    for (const std::string_view renaming : record::split(renamings, "/")) use_known_name(renaming);
  }
  errno = saved_errno;
}

}  // namespace
}  // namespace mpimedic::suite::hook
