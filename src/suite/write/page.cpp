#include <fmt/core.h>

#include <algorithm>

#include "diagnose/finding_text.hpp"
#include "suite/embedded.hpp"
#include "suite/write/html.hpp"
#include "suite/write/writers.hpp"

namespace mpimedic::suite {
namespace {

constexpr std::size_t longest_output = 4000;

std::string summary_table(const Comparison& comparison) {
  std::string html =
      "<table id=\"modes\"><tr><th>Mode<th>Build name<th>Passed<th>Failed<th>Skipped<th>Seconds\n";
  for (const ModeResult& mode : comparison.modes) {
    const Counts counts = counts_of(mode);
    html += fmt::format("<tr><th>{}{}<td>{}<td>{}<td>{}<td>{}<td>{:.2f}\n", name_of(mode.mode),
                        mode.complete ? "" : " (not finished)", escaped(mode.build_name), counts.passed,
                        counts.failed, counts.skipped, counts.seconds);
  }
  html += "</table>\n";
  for (const SpeedOfPair& pair : comparison.speeds)
    html += fmt::format("<p>Speed: {}.</p>\n", escaped(pair.text()));
  return html;
}

std::string findings_section(const Comparison& comparison) {
  std::string html = "<h2>Findings</h2>\n";
  if (comparison.findings.empty()) html += "<p>None.</p>\n";
  for (const diagnose::Finding& finding : comparison.findings) {
    const std::string text = diagnose::findings_text({finding}, "");
    html +=
        fmt::format("<details class=\"finding\"><summary>{}</summary><pre>{}</pre></details>\n",
                    escaped(diagnose::finding_header(finding)), escaped(text.substr(text.find('\n') + 1)));
  }
  for (const auto& [note, labels] : comparison.notes)
    html += fmt::format("<p class=\"note\">Note on {}: {}.</p>\n", escaped(some_of(labels)), escaped(note));
  return html;
}

std::string sites_section(const Comparison& comparison) {
  if (comparison.sites.empty()) return "";
  std::string html =
      "<h2>GPU memory that reached MPI in mode host</h2>\n"
      "<table id=\"sites\"><tr><th>Call site<th>Call<th>Memory<th>Tests\n";
  for (const auto& [site, labels] : comparison.sites) {
    html += fmt::format("<tr><td>{}<td>{}<td>{}<td>{}\n", escaped(site.site), escaped(site.call),
                        escaped(site.memory), escaped(some_of(labels)));
  }
  return html + "</table>\n";
}

std::string matrix_cell(const TestResult* cell) {
  if (cell == nullptr) return "<td class=\"skipped\">no result";
  if (cell->verdict == Verdict::skipped) return "<td class=\"skipped\">skipped";
  if (cell->verdict == Verdict::passed)
    return fmt::format("<td class=\"passed\">passed, {:.2f} s", cell->seconds);
  std::string_view output = cell->output;
  const bool is_cut = output.size() > longest_output;
  if (is_cut) output.remove_prefix(output.size() - longest_output);
  return fmt::format(
      "<td class=\"failed\"><details><summary>{}: {}</summary><pre>{}</pre><pre>{}{}</pre></details>",
      name_of(cell->verdict), escaped(cell->findings.front().cause),
      escaped(diagnose::findings_text(cell->findings, "")), is_cut ? "[...] " : "", escaped(output));
}

std::string matrix_section(const Comparison& comparison) {
  std::string html =
      "<h2>Tests</h2>\n<input type=\"checkbox\" id=\"failing\"><label for=\"failing\">Only those that fail "
      "in a "
      "mode</label>\n<table id=\"matrix\"><tr><th>Test";
  for (const ModeResult& mode : comparison.modes) html += fmt::format("<th>{}", name_of(mode.mode));
  std::vector<Row> rows = comparison.rows;
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.differs() ? 0 : row.fails() ? 1 : 2; });
  for (const Row& row : rows) {
    html += fmt::format("\n<tr class=\"{}\"><th>{}",
                        row.differs() ? "differs"
                        : row.fails() ? "fails"
                                      : "fine",
                        escaped(row.label));
    for (const TestResult* cell : row.cells) html += matrix_cell(cell);
  }
  return html + "\n</table>\n";
}

}  // namespace

std::string comparison_page(const Comparison& comparison, const Problems& problems,
                            const std::string& title) {
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
      "'unsafe-inline'\">\n"
      "<meta name=\"viewport\" content=\"width=device-width\">\n"
      "<title>mpimedic test: {0}</title>\n<style>\n{1}</style></head><body>\n<h1>mpimedic test: {0}</h1>\n",
      escaped(title), embedded::page_style);
  for (const std::string& problem : problems)
    html += fmt::format("<p class=\"problem\">{}</p>\n", escaped(problem));
  return html + summary_table(comparison) + findings_section(comparison) + sites_section(comparison) +
         "<h2>Times</h2>\n" + plot_of_times(comparison) + matrix_section(comparison) + "</body></html>\n";
}

}  // namespace mpimedic::suite
