// Where ranks are, in words.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "diagnose/hang/matching.hpp"

namespace mpimedic::diagnose {

// Gives the source line for a record's site.
using SiteLookup = std::function<std::string(const std::string&)>;
// For a text that nobody reads, or whose program is not at hand.
inline std::string site_as_recorded(const std::string& site) { return site; }

// "a message from rank 1 with tag 7 on MPI_COMM_WORLD". Ranks are those of the world wherever they are known.
std::string operation_text(int rank, const PendingOperation& operation, const Matching& matching);

// One line for each place in the program, the loneliest first, since that is where the trouble usually is.
std::vector<std::string> grouped_positions(const Positions& positions, const Matching& matching,
                                           const SiteLookup& look_up);

}  // namespace mpimedic::diagnose
