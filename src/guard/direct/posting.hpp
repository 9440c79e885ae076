// The numbered messages of one MPI call.
#pragma once

#include "guard/direct/channel.hpp"
#include "guard/table/invocation.hpp"

namespace mpimedic::guard::direct {

class Posting {
 public:
  // Of a call that posts nothing, or of any without --direct.
  Posting() = default;
  // A persistent request takes its turns only as it is started.
  explicit Posting(const Invocation& invocation);
  // Of one start of this request.
  static Posting of_start(Handle request);

  Turn& send() { return send_; }
  Turn& receive() { return receive_; }
  // Whether the call's form lets it go direct. The others are only numbered.
  bool may_send_direct() const { return send_.channel() && may_go_direct_; }
  bool may_invite() const { return receive_.channel() && may_go_direct_; }
  bool may_send_direct_at_starts() const { return persistent_.outgoing && may_go_direct_; }
  void forbid_direct() { may_go_direct_ = false; }

  // Before a GPU buffer is sent or received, now or at each start.
  void look_up_peers(Handle comm) const;

  // MPI has accepted the call, and made or started this request, if any.
  void succeeded(Handle request);
  // After that, with the call as it came: see repeats.hpp.
  void allow_repeats(const Invocation& original) const;

 private:
  Turn send_, receive_;
  bool may_go_direct_ = false;
  struct {
    SharedChannel channel;
    bool outgoing = false;
  } persistent_;
};

constexpr bool is_buffered_send(CallId call) {
  return call >= CallId::MPI_Bsend && call <= CallId::MPI_Bsend_init_c;
}

}  // namespace mpimedic::guard::direct
