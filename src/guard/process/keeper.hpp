// This process's way to `run`: the nearest keeper on its node. All of it is safe in a signal handler.
#pragma once

#include <string_view>

#include "record/keeper_socket.hpp"

namespace mpimedic::guard {

// Starts a keeper if there is none, as for the ranks that a script's launcher has put on other nodes.
// Returns whether one has got the line.
bool send_to_keeper(std::string_view line);

// Waits until `run` has this process's records, or is late.
record::Delivery await_delivery();

// For a child that writes records on this process's behalf. Empty if there is no keeper.
std::string_view find_keeper();

}  // namespace mpimedic::guard
