#include <fmt/core.h>

#include <algorithm>

#include "diagnose/finding_text.hpp"
#include "diagnose/wording.hpp"
#include "suite/write/writers.hpp"

namespace mpimedic::suite {
namespace {

constexpr std::size_t most_rows = 50;
constexpr std::size_t most_findings_shown = 12;
constexpr std::size_t most_notes = 10;

template <class Items, class Text>
std::string first_of(const Items& items, std::size_t most, Text text_of) {
  std::string text;
  std::size_t shown = 0;
  for (const auto& item : items) {
    if (shown++ == most) return text + fmt::format("and {} more, in index.html\n", items.size() - most);
    text += text_of(item);
  }
  return text;
}

std::string table_of_modes(const Comparison& comparison) {
  std::string text =
      fmt::format("{:<8}{:>8}{:>8}{:>9}{:>12}\n", "Mode", "Passed", "Failed", "Skipped", "Seconds");
  for (const ModeResult& mode : comparison.modes) {
    const Counts counts = counts_of(mode);
    text += fmt::format("{:<8}{:>8}{:>8}{:>9}{:>12.2f}{}\n", name_of(mode.mode), counts.passed, counts.failed,
                        counts.skipped, counts.seconds, mode.complete ? "" : "  (not finished)");
  }
  return text;
}

std::string line_of_row(const Row& row, const Comparison& comparison) {
  std::string verdicts;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const TestResult* cell = row.cells[column];
    if (cell == nullptr) continue;
    verdicts += fmt::format("{}{} {}", verdicts.empty() ? "" : ", ", name_of(comparison.modes[column].mode),
                            name_of(cell->verdict));
    if (!cell->findings.empty()) verdicts += fmt::format(" ({})", cell->findings.front().cause);
  }
  return fmt::format("  {}: {}\n", row.label, verdicts);
}

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  std::string text = table_of_modes(comparison);
  std::vector<Row> differing;
  std::ranges::copy_if(comparison.rows, std::back_inserter(differing), &Row::differs);
  if (!differing.empty()) {
    text += fmt::format("\nThe outcome of {} depends on the mode:\n",
                        diagnose::counted(differing.size(), "test"));
    text += first_of(differing, most_rows, [&](const Row& row) { return line_of_row(row, comparison); });
  }
  text += first_of(comparison.findings, most_findings_shown, [](const diagnose::Finding& finding) {
    return '\n' + diagnose::findings_text({finding}, "");
  });
  text += '\n';
  for (const SpeedOfPair& pair : comparison.speeds) text += fmt::format("Speed: {}.\n", pair.text());
  return text + first_of(comparison.notes, most_notes, [](const auto& note) {
           return fmt::format("Note on {}: {}.\n", some_of(note.second), note.first);
         });
}

}  // namespace mpimedic::suite
