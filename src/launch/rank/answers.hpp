// What a keeper does about the questions of Collector::ask_all.
#pragma once

#include "launch/rank/forwarder.hpp"

namespace mpimedic::launch {

void answer_question(const Question& question);

}  // namespace mpimedic::launch
