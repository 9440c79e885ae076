// A call's arguments and error code in MPI's own names. This calls no MPI function, since MPI may hold its
// lock, and would raise a second error over a bad handle.
#pragma once

#include <optional>

#include "guard/process/output.hpp"
#include "guard/table/invocation.hpp"

namespace mpimedic::guard::fatal {

// "count=1, datatype=MPI_INT, dest=99, tag=0, comm=MPI_COMM_WORLD": those that tell a person something.
Line arguments_text(const Call& call, const Arguments& arguments);

// "MPI_ERR_RANK". Empty for the classes that differ between MPIs of one ABI.
const char* error_name(int code);

event::Elements elements_of(std::int64_t count, Handle type);

}  // namespace mpimedic::guard::fatal
