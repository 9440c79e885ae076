// Enters one call in the ledger, for as long as it lasts. Every call passes here, whatever its buffers.
#pragma once

#include <array>
#include <memory>

#include "guard/ledger/ledger.hpp"
#include "guard/ledger/thread_calls.hpp"

namespace mpimedic::guard::ledger {

// Of the exported function.
struct Caller {
  std::uintptr_t frame, return_address;
};

class CallRecord {
 public:
  // The invocation must stay as it is.
  explicit CallRecord(const Invocation& invocation) : invocation_(invocation), thread_(own_call()) {}
  CallRecord(const CallRecord&) = delete;
  CallRecord& operator=(const CallRecord&) = delete;

  // In this order, and each with the invocation's row: where the compiler knows that, most of the work
  // falls away. Without `succeeded`, the call has failed or an error handler has thrown.
  void enter(const Call& call, Caller caller);
  void succeeded(const Call& call);
  void leave(const Call& call);

  const MessageNumber& send() const { return send_; }
  const MessageNumber& receive() const { return receive_; }

  // The requests that the call starts or completes, as they were before it.
  std::size_t request_count() const { return request_count_; }
  Handle request_before(std::size_t position) const { return requests_before_[position]; }

  // For the request that this call has made.
  void link(Handle request, std::shared_ptr<Operation> operation) {
    ledger::link(request, std::move(operation));
    has_linked_ = true;
  }
  bool has_linked() const { return has_linked_; }
  bool is_inner() const { return is_inner_; }

 private:
  void enter_thread(const Call& call, Caller caller);
  void enter_messages(const Call& call);
  Channel* channel_of(Index comm, Index peer, Index tag) const;
  MessageNumber enter_message(const Call& call, Index peer, Index tag, bool is_outgoing) const;
  void enter_probe(const Call& call);
  void enter_team_call(const Call& call) const;
  void enter_collective(const Call& call);
  void enter_file_or_window(const Call& call) const;
  void remember_requests(const Call& call);
  void enter_starts(const Call& call);
  void enter_cancel() const;

  void note_request(const Call& call);
  void note_derivation(const Call& call);
  void note_new_file_or_window(const Call& call) const;
  void leave_message(const Call& call, const MessageNumber& message) const;
  void leave_requests(const Call& call) const;

  void* handles(const Call& call) const {
    return invocation_.pointer(call.at.request != none ? call.at.request : call.at.requests);
  }

  const Invocation& invocation_;
  ThreadCall& thread_;
  // A profiler, MPI itself or a callback has made it, inside another call.
  bool is_inner_ = false;
  bool has_succeeded_ = false, has_linked_ = false, is_deriving_ = false;
  Communicator* communicator_ = nullptr;  // a message has its channel instead
  MessageNumber send_, receive_;
  std::size_t request_count_ = 0;
  Handle* requests_before_ = nullptr;
  std::unique_ptr<Handle[]> many_requests_;
  std::array<Handle, 128> few_requests_;  // not initialised
};

}  // namespace mpimedic::guard::ledger
