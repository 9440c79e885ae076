#include "check/launches/change.hpp"

#include <fmt/core.h>

#include "diagnose/printable.hpp"
#include "launch/system/shell_quote.hpp"

namespace mpimedic::check {
namespace {

std::string ulimit_line(const Change& change) {
  const char option = change.name == "nofile" ? 'n' : change.name == "stack" ? 's' : 'l';
  return fmt::format(R"sh(ulimit -S -{0} "$(ulimit -H -{0})")sh", option);
}

}  // namespace

std::string shell_line(const Change& change) {
  const auto quoted = [](const std::string& word) { return launch::quoted_for_shell({word}); };
  switch (change.kind) {
    case Change::Kind::set: return fmt::format("export {}={}", change.name, quoted(change.value));
    case Change::Kind::unset: return "unset " + quoted(change.name);
    case Change::Kind::limit: return ulimit_line(change);
    case Change::Kind::romio_hint:
      return fmt::format(R"(export ROMIO_HINTS="$HOME/.romio-hints"; echo '{} {}' >>"$ROMIO_HINTS")",
                         change.name, change.value);
    case Change::Kind::spectrum_gpu: return "# give the launcher -gpu; for jsrun and lrun that is -M -gpu";
    case Change::Kind::launcher_option: return "# give the launcher " + change.value;
    case Change::Kind::launcher: break;
  }
  return fmt::format("# start the job with {} -n {}", diagnose::printable(quoted(change.name)), change.value);
}

std::string changes_text(const Changes& changes) {
  std::string text;
  for (const Change& change : changes) {
    const std::string line =
        change.kind == Change::Kind::romio_hint
            ? fmt::format("put `{} {}` in the file that ROMIO_HINTS names", change.name, change.value)
            : shell_line(change);
    text += (text.empty() ? "" : "; ") + line.substr(line.starts_with("# ") ? 2 : 0);
  }
  return text;
}

}  // namespace mpimedic::check
