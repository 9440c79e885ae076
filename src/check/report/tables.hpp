// The tables of the text report.
#pragma once

#include "check/checkup.hpp"

namespace mpimedic::check {

// Operations by memory kind and size, for each scope. Empty if no cell has run.
std::string cell_tables(const Checkup& checkup, bool colour);

// The trials of --io.
std::string io_table(const Checkup& checkup, bool colour);

// Breaks a line at spaces to fit 80 columns, and indents the rest. A longer word, such as a path, stays
// whole.
std::string wrapped(std::string_view line, std::size_t indent);

}  // namespace mpimedic::check
