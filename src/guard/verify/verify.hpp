// --verify: mistakes that give wrong results and no error. Each call is shown to these two.
#pragma once

#include "guard/ledger/call_record.hpp"

namespace mpimedic::guard::verify {

// Neither fails a call. What cannot be checked, as for lack of memory, is left out.
void before(const Invocation& invocation, const ledger::CallRecord& record);
void after(const Invocation& invocation, const ledger::CallRecord& record, int result);

}  // namespace mpimedic::guard::verify
