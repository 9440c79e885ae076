// Cells and facts in words.
#pragma once

#include "check/launches/cell_run.hpp"
#include "diagnose/finding.hpp"

namespace mpimedic::check {

// "isend, device memory, 1 MiB", and " across nodes" for such a cell.
std::string cell_text(const Cell& cell);

// "send, isend and 9 more operations on device and pool memory"
std::string cells_text(const std::vector<Cell>& cells);

// "a, b and c", or with " and N more" past `most` of them.
std::string listed(const std::vector<std::string>& items, std::size_t most = SIZE_MAX);

inline diagnose::Evidence observed(std::string text) { return {"check", 0, std::move(text)}; }

// One line for each different way in which these cells failed, for the first few ways.
std::vector<diagnose::Evidence> failure_evidence(const std::vector<Cell>& cells, const Table& table);

// "12.3 us"
std::string time_text(std::int64_t nanoseconds);

}  // namespace mpimedic::check
