#include "suite/compare/comparison.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "diagnose/wording.hpp"

namespace mpimedic::suite {
namespace {

using diagnose::Finding;

bool has_passed(const TestResult* cell) { return cell != nullptr && cell->verdict == Verdict::passed; }
bool has_failed(const TestResult* cell) { return cell != nullptr && is_failure(cell->verdict); }

// Not by number: tests that are discovered as ctest starts may depend on the mode.
std::vector<Row> rows_of(std::span<const ModeResult> modes) {
  std::vector<Row> rows;
  std::map<std::tuple<std::string_view, std::string_view, std::size_t>, std::size_t> row_by_test;
  std::map<std::string_view, std::size_t> namesakes;
  for (std::size_t column = 0; column < modes.size(); ++column) {
    for (const TestResult& test : modes[column].tests) {
      const auto [entry, is_new] =
          row_by_test.try_emplace({test.directory, test.name, test.occurrence}, rows.size());
      if (is_new) {
        rows.push_back({test.name, &test, std::vector<const TestResult*>(modes.size())});
        ++namesakes[test.name];
      }
      rows[entry->second].cells[column] = &test;
    }
  }
  for (Row& row : rows) {
    if (namesakes[row.test->name] > 1) row.label = fmt::format("{}/{}", row.test->directory, row.test->name);
    if (row.test->occurrence > 1) row.label += fmt::format(" ({})", row.test->occurrence);
  }
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.test->number; });
  return rows;
}

Speed speed_of(const std::vector<Row>& rows, std::size_t first, std::size_t second) {
  const auto times_of = [](const TestResult* cell) {
    return cell->attempts.size() > 1 ? cell->attempts : std::vector{cell->seconds};
  };
  std::vector<TestTimes> times;
  for (const Row& row : rows) {
    if (has_passed(row.cells[first]) && has_passed(row.cells[second]))
      times.push_back({times_of(row.cells[first]), times_of(row.cells[second])});
  }
  return compare_speed(times);
}

// Tests that fail in the same modes for the same cause, and pass in the same.
struct Likeness {
  bool passes_nowhere;
  diagnose::Confidence confidence;
  std::string cause;
  std::string failing_modes;
  std::string passing_modes;

  auto operator<=>(const Likeness&) const = default;
};

struct Failing {
  const Row* row;
  const Finding* finding;
};

// "host, native and staged"
void add_mode(std::string& list, Mode mode) {
  constexpr std::string_view last_link = " and ";
  if (const std::size_t at = list.find(last_link); at != std::string::npos)
    list.replace(at, last_link.size(), ", ");
  list.append(list.empty() ? "" : last_link).append(name_of(mode));
}

void add_failures(const Row& row, std::span<const ModeResult> modes,
                  std::map<Likeness, std::vector<Failing>>& groups) {
  std::string passing;
  std::map<std::string, std::pair<std::string, const Finding*>> failing_by_cause;
  for (std::size_t column = 0; column < modes.size(); ++column) {
    const TestResult* cell = row.cells[column];
    if (has_passed(cell)) add_mode(passing, modes[column].mode);
    if (!has_failed(cell)) continue;
    auto& [failing, finding] = failing_by_cause[cell->findings.front().cause];
    add_mode(failing, modes[column].mode);
    if (finding == nullptr) finding = &cell->findings.front();
  }
  for (const auto& [id, entry] : failing_by_cause) {
    const auto& [failing, finding] = entry;
    groups[{passing.empty(), finding->confidence, id, failing, passing}].push_back({&row, finding});
  }
}

Finding finding_of_group(const Likeness& likeness, const std::vector<Failing>& group) {
  Finding finding = *group.front().finding;
  const std::string& label = group.front().row->label;
  if (!finding.fixes.empty() && finding.fixes.front().text == staging_fix)
    finding.fixes.front().verified = likeness.passing_modes.find(name_of(Mode::staged)) != std::string::npos;
  const bool is_one = group.size() == 1;
  std::string what = fmt::format("{} in {}", is_one ? "fails" : "fail", likeness.failing_modes);
  if (!likeness.passes_nowhere)
    what += fmt::format(", and {} in {}", is_one ? "passes" : "pass", likeness.passing_modes);
  if (is_one) {
    finding.summary = fmt::format("test {} {}: {}", label, what, finding.summary);
    for (diagnose::Evidence& line : finding.evidence) line.file = label;
    return finding;
  }
  finding.summary = fmt::format("{} tests {}. In {}: {}", group.size(), what, label, finding.summary);
  finding.ranks = {};
  finding.evidence.clear();
  for (const auto& [row, own] : group) finding.evidence.push_back({row->label, 0, own->summary});
  return finding;
}

Finding finding_of_sites(const std::map<GpuSite, Labels>& sites) {
  Finding finding;
  finding.cause = cause::gpu_buffer_in_host_mode;
  finding.confidence = diagnose::Confidence::certain;
  finding.summary = fmt::format("GPU memory reached MPI with the application's GPU-aware switch off, at {}",
                                diagnose::counted(sites.size(), "call site"));
  for (const auto& [site, labels] : sites) {
    finding.evidence.push_back(
        {site.site, 0, fmt::format("{} passes {} memory, in {}", site.call, site.memory, some_of(labels))});
  }
  finding.fixes = {
      {"copy to a host buffer at these calls while the switch is off; managed memory may seem to "
       "work there, and be slow or stale"},
      {"if the program has a switch that mpimedic does not know, add --set host:VARIABLE=VALUE"}};
  return finding;
}

}  // namespace

bool Row::fails() const { return std::ranges::any_of(cells, has_failed); }
bool Row::differs() const { return fails() && std::ranges::any_of(cells, has_passed); }

std::string SpeedOfPair::text() const {
  if (speed.tests == 0)
    return fmt::format("no test passed in both {} and {}, so their times cannot be compared", name_of(first),
                       name_of(second));
  const std::string times = fmt::format("{:.2f} s in {} and {:.2f} s in {}, for the {} that passed in both",
                                        speed.first_seconds, name_of(first), speed.second_seconds,
                                        name_of(second), diagnose::counted(speed.tests, "test"));
  if (!speed.noise_seconds)
    return times + "; the noise is unknown, and ctest's --repeat until-fail:3 measures it";
  const double longer = std::max(speed.first_seconds, speed.second_seconds);
  if (!speed.is_clear())
    return fmt::format("neither is faster beyond the noise of {:.2f} s: {}", *speed.noise_seconds, times);
  return fmt::format("{} is faster, by {:.1f}% with a noise of {:.1f}%: {}",
                     name_of(speed.first_seconds < speed.second_seconds ? first : second),
                     100 * std::abs(speed.first_seconds - speed.second_seconds) / longer,
                     100 * *speed.noise_seconds / longer, times);
}

Counts counts_of(const ModeResult& mode) {
  Counts counts;
  for (const TestResult& test : mode.tests) {
    ++(has_passed(&test) ? counts.passed : has_failed(&test) ? counts.failed : counts.skipped);
    counts.seconds += test.seconds;
  }
  return counts;
}

Comparison::Comparison(std::span<const ModeResult> results) : modes(results), rows(rows_of(results)) {
  for (std::size_t first = 0; first < modes.size(); ++first) {
    for (std::size_t second = first + 1; second < modes.size(); ++second)
      speeds.push_back({modes[first].mode, modes[second].mode, speed_of(rows, first, second)});
  }
  std::map<Likeness, std::vector<Failing>> groups;
  for (const Row& row : rows) {
    add_failures(row, modes, groups);
    const auto mention = [&row](Labels& labels) {
      if (labels.empty() || labels.back() != row.label) labels.push_back(row.label);
    };
    for (const TestResult* cell : row.cells) {
      if (cell == nullptr) continue;
      for (const GpuSite& site : cell->sites) mention(sites[site]);
      for (const std::string& note : cell->notes) mention(notes[note]);
    }
  }
  for (const auto& [likeness, group] : groups) findings.push_back(finding_of_group(likeness, group));
  if (!sites.empty()) findings.push_back(finding_of_sites(sites));
  std::ranges::stable_partition(
      findings, [](const Finding& finding) { return finding.confidence != diagnose::Confidence::possible; });
}

std::string some_of(const Labels& labels) {
  const std::size_t shown = std::min<std::size_t>(labels.size(), 3);
  return fmt::format("{}{}", fmt::join(std::span(labels).first(shown), ", "),
                     shown < labels.size() ? fmt::format(" and {} more", labels.size() - shown) : "");
}

}  // namespace mpimedic::suite
