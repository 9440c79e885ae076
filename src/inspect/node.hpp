// The work of `inspect` on one node, and on those that the job reaches from it.
#pragma once

#include <string>

#include "inspect/other_nodes.hpp"

namespace mpimedic::inspect {

// Lines of records: the guards' positions, the snapshots, and notes on what could not be done. Ranks that
// Slurm has started are left to the first node, which sets `follows_srun`.
std::string survey_node(const Search& search, bool follows_srun);

// The same from other nodes.
std::string survey_by(const Visit& visit, std::int64_t watch_ms);

std::string note_line(std::string_view text);

}  // namespace mpimedic::inspect
