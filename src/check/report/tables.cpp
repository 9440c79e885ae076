#include "check/report/tables.hpp"

#include <fmt/core.h>

#include "check/search/io_trials.hpp"
#include "diagnose/printable.hpp"
#include "record/size_text.hpp"

namespace mpimedic::check {
namespace {

using record::Memory;

constexpr std::size_t page_width = 80;
constexpr std::size_t heading_width = 14, column_width = 8;

// A failure stands out by its capitals too, so colour only adds to it.
std::string field(Result result, std::string_view word_for_ok, std::size_t width, bool colour) {
  constexpr std::array words{"-", "", "WRONG", "ERROR", "TIMEOUT", "CRASH"};
  const std::string_view word =
      result == Result::ok ? word_for_ok : words.at(static_cast<std::size_t>(result));
  const std::string padding(width - std::min(width, word.size()), ' ');
  if (!colour || result == Result::not_tested) return std::string(word) + padding;
  return fmt::format("\x1b[{}m{}\x1b[0m{}", result == Result::ok ? "32" : "1;31", word, padding);
}

std::string row(std::string text) {
  text.erase(text.find_last_not_of(' ') + 1);
  return text + '\n';
}

// The sizes at which each kind of memory has cells.
using Columns = std::map<Memory, std::set<std::size_t>>;

std::string block_of(const Checkup& checkup, record::Scope scope, const Columns& columns, bool colour) {
  const bool claims = checkup.native.library.claims_gpu();
  std::string kinds =
      fmt::format("{:<{}}", scope == record::Scope::same_node ? "Same node" : "Across nodes", heading_width);
  std::string claimed = fmt::format("{:<{}}", "MPI claims", heading_width);
  std::string sizes(heading_width, ' ');
  std::map<record::Operation, std::string> rows;
  for (const auto& [cell, outcome] : checkup.native.table) rows.try_emplace(cell.operation);
  for (const auto& [memory, all_bytes] : columns) {
    const std::size_t width = column_width * all_bytes.size();
    kinds += fmt::format("{:<{}}", name_of(memory), width);
    claimed += fmt::format("{:<{}}", memory == Memory::host || claims ? "yes" : "no", width);
    for (const std::size_t bytes : all_bytes) {
      sizes += fmt::format("{:<{}}", record::size_text(bytes), column_width);
      for (auto& [operation, fields] : rows) {
        const Cell cell{scope, memory, bytes, operation};
        fields += field(checkup.native.result(cell), checkup.passed_through.contains(cell) ? "ok*" : "ok",
                        column_width, colour);
      }
    }
  }
  std::string text = '\n' + row(kinds) + row(claimed) + row(sizes);
  for (const auto& [operation, fields] : rows)
    text += row(fmt::format("  {:<{}}{}", name_of(operation), heading_width - 2, fields));
  return text;
}

// The kinds that do not fit the page go into further blocks, which are left out if nothing in them has run.
std::string scope_table(const Checkup& checkup, record::Scope scope, bool colour) {
  Columns columns;
  std::set<Memory> tested;
  for (const auto& [cell, outcome] : checkup.native.table) {
    if (cell.scope != scope) continue;
    columns[cell.memory].insert(cell.bytes);
    if (outcome.result != Result::not_tested) tested.insert(cell.memory);
  }
  std::string text;
  while (!columns.empty()) {
    Columns block;
    bool is_shown = text.empty();
    for (std::size_t width = heading_width; !columns.empty();) {
      width += column_width * columns.begin()->second.size();
      if (width > page_width) break;
      is_shown = is_shown || tested.contains(columns.begin()->first);
      block.insert(columns.extract(columns.begin()));
    }
    if (is_shown) text += block_of(checkup, scope, block, colour);
  }
  return text;
}

std::string trial_fields(const Checkup& checkup, const IoTrial& trial, bool colour) {
  std::string fields;
  for (const auto& [cell, outcome] : trial.run.table) {
    const bool is_rated = cell.memory == Memory::host && !outcome.nanoseconds.empty();
    const double bytes = static_cast<double>(cell.bytes) * checkup.survey.size();
    const std::string word =
        is_rated ? fmt::format("{:.0f}", bytes * 1e3 / static_cast<double>(outcome.nanoseconds.back()))
                 : "ok";
    const bool never_started = trial.run.start_failure && fields.empty();
    fields += field(never_started ? Result::error : outcome.result, word, 8, colour);
  }
  return fields;
}

}  // namespace

std::string cell_tables(const Checkup& checkup, bool colour) {
  const auto& table = checkup.native.table;
  if (std::ranges::all_of(table, [](const auto& entry) { return entry.second.result == Result::not_tested; }))
    return "";
  const auto any = [&](Result result) {
    return std::ranges::any_of(table, [result](const auto& entry) { return entry.second.result == result; });
  };
  const double seconds = std::chrono::duration<double>(checkup.limits.cell).count();
  std::string legend = fmt::format("The time limit of a cell is {:g} s for each exchange", seconds);
  legend += any(Result::timeout)
                ? fmt::format(", or {:g} s on device{} memory once such a cell has timed out.", seconds / 4,
                              has_memory(checkup.vendor(), Memory::pool) ? ", pool and mapped" : "")
                : ".";
  const bool has_huge =
      std::ranges::any_of(table, [](const auto& entry) { return entry.first.bytes == record::huge_bytes; });
  if (any(Result::not_tested) || has_huge) legend += " A dash means not tested.";
  if (any(Result::wrong_data))
    legend += " WRONG means that the data were wrong, though MPI reported success.";
  if (!checkup.passed_through.empty())
    legend +=
        " A star means that MPI is faster than mpimedic's own copies, so `mpimedic run` leaves that call to "
        "MPI.";
  return scope_table(checkup, record::Scope::same_node, colour) +
         scope_table(checkup, record::Scope::cross_node, colour) + wrapped(legend, 0);
}

std::string io_table(const Checkup& checkup, bool colour) {
  if (checkup.io_trials.empty()) return "";
  std::string text =
      '\n' +
      wrapped(diagnose::printable(fmt::format("MPI-IO in {}, in MB/s for all ranks, {} each",
                                              checkup.io_directory, record::size_text(io_trial_bytes))),
              0);
  text += fmt::format("{:<40}write   read    strided shared  GPU\n", "");
  for (const IoTrial& trial : checkup.io_trials) {
    std::vector<std::string> lines;
    for (const Change& change : trial.changes)
      lines.push_back(change.name + (change.kind == Change::Kind::romio_hint ? ' ' : '=') +
                      diagnose::printable(change.value));
    if (lines.empty()) lines.emplace_back("as it is");
    text += row(fmt::format("  {:<37} {}", lines.front(), trial_fields(checkup, trial, colour)));
    for (std::size_t more = 1; more < lines.size(); ++more) text += fmt::format("    {}\n", lines[more]);
  }
  if (std::ranges::none_of(checkup.io_trials, works)) text += "None of these works on this file system.\n";
  return text;
}

std::string wrapped(std::string_view line, std::size_t indent) {
  std::string text;
  for (std::size_t room = page_width, kept = indent; line.size() > room;
       room = page_width - indent, kept = 0) {
    std::size_t cut = line.rfind(' ', room);
    if (cut == std::string_view::npos || cut <= kept) cut = line.find(' ', room);
    if (cut == std::string_view::npos) break;
    text.append(line.substr(0, cut)).append("\n").append(indent, ' ');
    line.remove_prefix(cut + 1);
  }
  return text.append(line) + '\n';
}

}  // namespace mpimedic::check
