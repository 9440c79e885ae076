// The dying process's side of record/incident.hpp.
#pragma once

#include "record/incident.hpp"

namespace mpimedic::guard::crash {

// Whether the mpimedic command started this very process.
bool started_by_command();

// Starts the command and serves it until it has written its diagnosis. One thread at a time. Safe in a signal
// handler, but for the one question to the GPU driver, which the command asks last and does not wait long
// for.
void hold_post_mortem(const record::Incident& incident);

}  // namespace mpimedic::guard::crash
