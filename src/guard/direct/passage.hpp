// How the GPU data of one call travels: through staging, or direct where a send meets an invitation.
#pragma once

#include "guard/direct/answer.hpp"
#include "guard/direct/invitation.hpp"
#include "guard/direct/posting.hpp"
#include "guard/staging/staging.hpp"

namespace mpimedic::guard {

class Passage {
 public:
  // Points the invocation at host memory. This object must live until MPI is done with that.
  Passage(Invocation& invocation, const GpuBuffers& gpu) : staging_(invocation, gpu) {}

  const Staging& staging() const { return staging_; }

  // Before MPI gets the call.
  void depart(direct::Posting& posting);

  // The same in steps, for several calls with one transfer. If that fails, `fetch_alone` stands for the last
  // two.
  void invite(direct::Posting& posting);
  void claim(direct::Posting& posting);
  void fetch(Transfer& transfer) const;
  void fetched();
  void fetch_alone();
  // MPI does not get the call after all.
  void turn_back();

  // Whether the message is with its receiver. MPI must then send one of no bytes.
  bool has_sent_direct() const { return sent_direct_; }

  // Once MPI has finished: the copies that deliver what it wrote. It may be called again.
  void deliver(Transfer& transfer, const Outcome& outcome);
  void deliver(const Outcome& outcome);
  // After that. 0 unless a message came direct.
  std::int64_t bytes_received_direct() const { return received_direct_; }

 private:
  Staging staging_;
  // These end before the staging block does.
  direct::Invitation invitation_;
  direct::Answer answer_;
  bool sent_direct_ = false;
  std::int64_t received_direct_ = 0;
};

}  // namespace mpimedic::guard
