#include "check/stored/baseline.hpp"

#include <fmt/core.h>

#include "check/judge/wording.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/wording.hpp"

namespace mpimedic::check {
namespace {

constexpr std::size_t most_lines = 5;

// Well outside what the placement of ranks does to a time. Making a window or opening a file varies far more.
bool is_much_slower(const Cell& cell, std::int64_t before, std::int64_t now) {
  const std::int64_t margin_ns = can_be_proven(cell.operation) ? 5'000 : 10'000'000;
  return now / 4 > before && now - before > margin_ns;
}

}  // namespace

Table comparable_cells(const Baseline& baseline, const Checkup& checkup) {
  Table table = checkup.native.table;
  if (baseline.gpu_vendor.value_or(checkup.vendor()) != checkup.vendor())
    std::erase_if(table, [](const auto& entry) { return entry.first.memory != record::Memory::host; });
  return table;
}

std::vector<Cell> slower_cells(const Baseline& baseline, const Table& table) {
  std::vector<Cell> cells;
  for (const auto& [cell, before] : baseline.table) {
    const auto now = table.find(cell);
    if (now == table.end() || now->second.nanoseconds.empty() || before.nanoseconds.empty() ||
        now->second.with_kernel != before.with_kernel)
      continue;
    if (is_much_slower(cell, before.nanoseconds.back(), now->second.nanoseconds.back()))
      cells.push_back(cell);
  }
  return cells;
}

std::vector<diagnose::Finding> regressions(const Baseline& baseline, const Checkup& checkup) {
  std::vector<diagnose::Finding> findings;
  CellRun now;
  now.table = comparable_cells(baseline, checkup);
  const auto add = [&](const std::vector<Cell>& cells, diagnose::Confidence confidence, const char* what,
                       auto line_of) {
    if (cells.empty()) return;
    diagnose::Finding finding{std::string(diagnose::cause::check_regression),
                              confidence,
                              fmt::format("{} {} since {}: {}", diagnose::counted(cells.size(), "cell"), what,
                                          baseline.file, cells_text(cells)),
                              {},
                              {},
                              {}};
    const std::string mpi = fmt::format("{} ({})", checkup.mpi_name, checkup.library());
    if (mpi != baseline.mpi)
      finding.evidence.push_back(observed(fmt::format("the MPI was {}, and is {}", baseline.mpi, mpi)));
    if (baseline.gpu_vendor && checkup.gpu_vendor && baseline.gpu_vendor != checkup.gpu_vendor) {
      finding.evidence.push_back(
          observed(fmt::format("the GPU cells ran with {}, and now with {}", runtime_of(*baseline.gpu_vendor),
                               runtime_of(checkup.vendor()))));
    }
    for (std::size_t i = 0; i < std::min(cells.size(), most_lines); ++i)
      finding.evidence.push_back(observed(fmt::format("{}: {}", cell_text(cells[i]), line_of(cells[i]))));
    findings.push_back(std::move(finding));
  };

  std::vector<Cell> broken;
  for (const auto& [cell, before] : baseline.table) {
    // Whether a huge cell runs depends on the others, which then speak for it.
    if (cell.bytes == record::huge_bytes && !now.table.contains(cell)) continue;
    if (before.result == Result::ok && now.result(cell) != Result::ok) broken.push_back(cell);
  }
  add(broken, diagnose::Confidence::certain, "stopped working",
      [&](const Cell& cell) { return fmt::format("was ok, is {}", name_of(now.result(cell))); });
  add(slower_cells(baseline, now.table), diagnose::Confidence::likely, "became much slower",
      [&](const Cell& cell) {
        return fmt::format("took {}, takes {}", time_text(baseline.table.at(cell).nanoseconds.back()),
                           time_text(now.table.at(cell).nanoseconds.back()));
      });
  return findings;
}

}  // namespace mpimedic::check
