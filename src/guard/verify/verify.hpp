// --verify: mistakes that give wrong results and no error.
#pragma once

#include <memory>

#include "guard/ledger/call_record.hpp"

namespace mpimedic::guard::verify {

struct Use;

// It lives as long as the call, and never fails it. What cannot be checked, as for lack of memory, is left
// out.
class CheckedCall {
 public:
  CheckedCall(const Invocation& invocation, const ledger::CallRecord& record);
  CheckedCall(const CheckedCall&) = delete;
  CheckedCall& operator=(const CheckedCall&) = delete;
  ~CheckedCall();

  // Gives `result`. Without it the call counts as failed, since an error handler has thrown or jumped.
  int finish(int result) {
    has_succeeded_ = result == abi::success;
    return result;
  }

 private:
  const Invocation& invocation_;
  const ledger::CallRecord& record_;
  std::shared_ptr<const Use> use_;  // of a call that moves data
  bool has_succeeded_ = false;
};

}  // namespace mpimedic::guard::verify
