#include "guard/direct/posting.hpp"

#include "guard/datatype/contents.hpp"
#include "guard/direct/communicators.hpp"
#include "guard/direct/numbered_requests.hpp"
#include "guard/direct/repeats.hpp"

namespace mpimedic::guard::direct {
namespace {

bool allows_threads() { return repeats == nullptr; }

// Of one half of an MPI_Sendrecv. If MPI rejects either, nothing of the other may have happened.
bool is_surely_accepted(const Invocation& invocation, const Buffer& buffer, Index peer, Index tag,
                        bool has_channel) {
  constexpr int lowest_tag_limit = 32767;
  const int its_tag = invocation.integer(tag);
  const Handle type = invocation.handle(buffer.type);
  return (has_channel || invocation.integer(peer) == abi::constants().proc_null) && its_tag >= 0 &&
         its_tag <= lowest_tag_limit && invocation.number(buffer.count, buffer.wide_count) >= 0 &&
         type != 0 && type != abi::predefined().datatype_null;
}

bool form_allows_direct(const Invocation& invocation) {
  const Call& call = *invocation.call;
  if (call.at.request != none && invocation.pointer(call.at.request) == nullptr) return false;
  // A buffered send must fail without its buffer.
  if (is_buffered_send(id_of(call))) return false;
  if (call.at.dest == none || call.at.source == none) return true;
  // MPI_Sendrecv alone has a count for each half, and a status on every MPI. Another thread's receive may
  // have to wait for its return, which its send could delay for ever.
  return call.kind == Kind::blocking && call.buffer_count == 2 && !allows_threads();
}

}  // namespace

Posting::Posting(const Invocation& invocation) {
  const Call& call = *invocation.call;
  if (call.contact != Contact::message) return;
  const Roles& at = call.at;
  const Handle comm = invocation.handle(at.comm);
  SharedChannel outgoing;
  SharedChannel incoming;
  if (at.dest != none)
    outgoing = channel_to(comm, invocation.integer(at.dest), invocation.integer(at.send_tag));
  if (at.source != none)
    incoming = channel_from(comm, invocation.integer(at.source), invocation.integer(at.receive_tag));
  may_go_direct_ = form_allows_direct(invocation);
  if (may_go_direct_ && at.dest != none && at.source != none) {
    may_go_direct_ =
        is_surely_accepted(invocation, call.buffers().front(), at.dest, at.send_tag, outgoing != nullptr) &&
        is_surely_accepted(invocation, call.buffers().back(), at.source, at.receive_tag, incoming != nullptr);
  }
  if (call.kind == Kind::persistent) {
    persistent_ = {outgoing ? outgoing : incoming, outgoing != nullptr};
  } else {
    send_ = Turn(std::move(outgoing));
    receive_ = Turn(std::move(incoming));
  }
}

// Open MPI may give the request another handle as it starts, so the entry is filed anew afterwards.
Posting Posting::of_start(Handle request) {
  const std::optional<NumberedRequest> filed = forget_request(request);
  Posting posting;
  if (!filed || !filed->persistent) return posting;
  const NumberedRequest& started = *filed;
  (started.outgoing ? posting.send_ : posting.receive_) = Turn(started.channel);
  posting.may_go_direct_ = started.may_go_direct;
  posting.persistent_ = {started.channel, started.outgoing};
  return posting;
}

void Posting::look_up_peers(Handle comm) const {
  for (Channel* channel : {send_.channel().get(), receive_.channel().get(), persistent_.channel.get()}) {
    if (channel != nullptr && channel->world_peer < 0)
      channel->world_peer = pmpi::world_rank(comm, channel->peer());
  }
}

void Posting::succeeded(Handle request) {
  if (request != abi::predefined().request_null) {
    // Nothing tells which half of an MPI_Isendrecv a cancel would stop.
    if (send_.channel() && receive_.channel()) return void(forget_request(request));
    const Turn& turn = send_.channel() ? send_ : receive_;
    const bool persistent = persistent_.channel != nullptr;
    if (!persistent && !turn.channel()) return void(forget_request(request));
    file_request(request, {persistent ? persistent_.channel : turn.channel(), turn.number(),
                           persistent ? persistent_.outgoing : &turn == &send_, persistent, may_go_direct_});
  }
  send_.posted();
  receive_.posted();
}

void Posting::allow_repeats(const Invocation& original) const {
  const Call& call = *original.call;
  const auto allow = [&](const SharedChannel& channel, const Buffer& buffer, bool outgoing) {
    const Repeats::Key key{original.arguments[call.at.comm], original.arguments[buffer.type], channel->peer(),
                           channel->lane().tag, outgoing};
    if (const Repeats::Entry* known = repeats->find(key); known != nullptr && Repeats::has_its_type(*known))
      return;
    // MPI may not have looked at the datatype of an empty message.
    if (original.number(buffer.count, buffer.wide_count) <= 0) return;
    const Handle type = original.handle(buffer.type);
    const TypePlan* derived = known_derived_plan(type);
    if (derived != nullptr || Envelope::of(type).named()) repeats->add(key, channel, derived);
  };
  if (repeats == nullptr) return;
  if (send_.channel()) allow(send_.channel(), call.buffers().front(), true);
  if (receive_.channel()) allow(receive_.channel(), call.buffers().back(), false);
}

}  // namespace mpimedic::guard::direct
