// Which datatype MPI gets for a staged buffer: the program's own, or one without holes.
#pragma once

#include "guard/staging/operand.hpp"

namespace mpimedic::guard {

// A buffer of a send or a receive, as opposed to a collective, a window or a file.
inline bool is_point_to_point(const Call& call, const Buffer& buffer) {
  return (buffer.written_by != none || call.at.message != none) && call.at.win == none;
}

enum class OwnLayout { no, if_there_is_room, yes };

// Whether this block is to reach MPI in the program's own layout. `span` is that of the whole buffer.
OwnLayout needs_own_layout(const Call& call, const Buffer& buffer, const TypePlan& plan, Interval span);

// Otherwise, what the type without holes consists of.
Signature signature_for(const Call& call, const Buffer& buffer, const TypePlan& plan);

}  // namespace mpimedic::guard
