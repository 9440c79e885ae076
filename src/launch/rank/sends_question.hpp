// The keeper's part in record/sends_question.hpp.
#pragma once

#include "launch/rank/forwarder.hpp"

namespace mpimedic::launch {

// Leaves it with the guard of each process, which answers by itself. It ignores any other question.
void pass_on_sends_question(const Question& question);

}  // namespace mpimedic::launch
