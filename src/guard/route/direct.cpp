#include "guard/route/direct.hpp"

#include <sched.h>

#include <algorithm>

#include "guard/ledger/call_record.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/outstanding.hpp"
#include "guard/process/settings.hpp"

namespace mpimedic::guard {
namespace {

bool is_with_one_peer(const ledger::MessageNumber& message) {
  if (message.channel == nullptr) return false;
  const int peer = message.channel->peer();
  return peer != record::any && peer < message.communicator().size.get() &&
         message.channel->tag() != record::any;
}

bool is_worth_trying(const Invocation& invocation, const Buffer& buffer,
                     const std::optional<device::Allocation>& memory, const ledger::MessageNumber& message) {
  if (!memory || !is_with_one_peer(message) || message.channel->peer() == message.communicator().rank.get())
    return false;
  const auto smallest = static_cast<std::int64_t>(
      std::clamp<std::size_t>(settings().direct_from, sizeof(direct::Token), INT64_MAX));
  const TypePlan& plan = *plan_of(invocation.handle(buffer.type));
  return invocation.number(buffer.count, buffer.wide_count) > (smallest - 1) / plan.bounds.size &&
         (!plan.is_irregular() || memory->backend->capabilities().has_kernels) &&
         (message.number == 0 || message.is_certain());
}

// Of one half of an MPI_Sendrecv. If MPI rejects either, nothing of the other may have happened.
bool is_surely_accepted(const Invocation& invocation, const Buffer& buffer, Index peer, Index tag,
                        const ledger::MessageNumber& message) {
  constexpr int lowest_tag_limit = 32767;
  const int its_tag = invocation.integer(tag);
  const Handle type = invocation.handle(buffer.type);
  return (is_with_one_peer(message) || invocation.integer(peer) == abi::constants().proc_null) &&
         its_tag >= 0 && its_tag <= lowest_tag_limit &&
         invocation.number(buffer.count, buffer.wide_count) >= 0 && type != 0 &&
         type != abi::predefined().datatype_null;
}

bool form_allows_direct(const Invocation& invocation) {
  const Call& call = *invocation.call;
  const Roles& at = call.at;
  if (at.request != none && invocation.pointer(at.request) == nullptr) return false;
  // Open MPI's MPI_STATUS_IGNORE is null.
  if (at.status != none && invocation.pointer(at.status) == nullptr && abi::constants().status_ignore != 0)
    return false;
  // A buffered send must fail without its buffer.
  if (id_of(call) >= CallId::MPI_Bsend && id_of(call) <= CallId::MPI_Bsend_init_c) return false;
  if (at.dest == none || at.source == none) return true;
  // MPI_Sendrecv alone has a count for each half, and a status on every MPI.
  return call.kind == Kind::blocking && call.buffer_count == 2 &&
         is_surely_accepted(invocation, call.buffers().front(), at.dest, at.send_tag,
                            invocation.record->send()) &&
         is_surely_accepted(invocation, call.buffers().back(), at.source, at.receive_tag,
                            invocation.record->receive());
}

// A blocking receive is posted and then waited for, since its offer must come between the two.
template <class Wait>
int with_handler_of(Handle comm, const Wait& wait) {
  if (!wait_has_other_handler(comm)) return wait();
  const Handle world = abi::predefined().comm_world;
  abi::HandleSlot worlds_own;
  pmpi::Comm_get_errhandler(world, worlds_own.address());
  pmpi::Comm_set_errhandler(world, pmpi::error_handler_of(comm));
  const int result = wait();
  pmpi::Comm_set_errhandler(world, worlds_own.get());
  pmpi::Errhandler_free(worlds_own.address());
  return result;
}

}  // namespace

bool wait_has_other_handler(Handle comm) {
  const Handle world = abi::predefined().comm_world;
  return comm != world && &abi::constants() != &abi::open_mpi &&
         pmpi::error_handler_of(comm) != pmpi::error_handler_of(world);
}

DirectHalves DirectHalves::of(const Invocation& invocation, const GpuBuffers& gpu, direct::Node& node) {
  const Call& call = *invocation.call;
  if (!settings().direct || call.contact != Contact::message) return {};
  const ledger::MessageNumber& send = invocation.record->send();
  const ledger::MessageNumber& receive = invocation.record->receive();
  const Handle comm = invocation.handle(call.at.comm);
  DirectHalves halves{
      call.at.dest != none && is_worth_trying(invocation, call.buffers().front(), gpu.memory.front(), send),
      call.at.source != none &&
          is_worth_trying(invocation, call.buffers().back(), gpu.memory[call.buffer_count - 1], receive)};
  if ((!halves.send && !halves.receive) || !form_allows_direct(invocation) || !node.join()) return {};
  // Other threads would see the world's handler change.
  if (halves.receive && call.kind == Kind::blocking && ledger::has_threads() && wait_has_other_handler(comm))
    halves.receive = false;

  ledger::Communicator& communicator = (halves.send ? send : receive).communicator();
  if (communicator.has_unread_hints.get_first()) direct::heed_hints(node, communicator, comm);
  if (halves.send && send.channel->world_peer.get() < 0)
    send.channel->world_peer.set(pmpi::world_rank(comm, send.channel->peer()));
  return halves;
}

DirectRoute::DirectRoute(Invocation& invocation, const GpuBuffers& gpu, DirectHalves halves,
                         direct::Node& node)
    : StagedRoute(invocation, gpu, halves.receive),
      node_(node),
      halves_(halves),
      comm_(invocation.handle(invocation.call->at.comm)),
      blocks_(invocation.call->kind == Kind::blocking) {}

DirectRoute::~DirectRoute() {
  claim_.release();
  abandon_receive();
  if (has_substitute_) --outstanding.substitutes;
}

int DirectRoute::post(Invocation& invocation) {
  const Call& call = *invocation.call;
  if (call.kind == Kind::persistent) return post_persistent(invocation);
  mark();
  if (blocks_) return post_blocking(invocation);
  fetch_now(invocation.record->send());
  if (has_sent_direct_) {
    const Buffer& sent = call.buffers().front();
    invocation.set(sent.pointer, claim_.token());
    invocation.set(sent.count, sizeof(direct::Token));
    invocation.set(sent.type, abi::predefined().byte_type);
  }
  const int result = invocation.forward();
  release();
  if (result == abi::success && halves_.receive)
    offer_.open(node_, invocation.record->receive(), last_buffer());
  return result;
}

// Each half that we post ourselves goes to MPI_PROC_NULL in the program's call, which does what is left.
int DirectRoute::post_blocking(Invocation& invocation) {
  const Call& call = *invocation.call;
  const Roles& at = call.at;
  void* const status = at.status != none ? invocation.pointer(at.status) : nullptr;
  if (halves_.receive) {
    const Buffer& received = call.buffers().back();
    const Arguments& all = invocation.arguments;
    abi::HandleSlot request;
    const int error = (call.large ? pmpi::Irecv_c : pmpi::Irecv)(
        all[received.pointer], all[received.count], all[received.type], all[at.source], all[at.receive_tag],
        comm_, request.address());
    if (error != abi::success) return error;
    own_receive_ = request;
    offer_.open(node_, invocation.record->receive(), last_buffer());
    invocation.set(at.source, abi::constants().proc_null);
    invocation.set(at.status, abi::constants().status_ignore);
  }

  fetch_now(invocation.record->send());
  abi::HandleSlot token_request(abi::predefined().request_null);
  int result = abi::success;
  if (has_sent_direct_) {
    // Its receive has been posted, so it may be a standard send whatever its mode.
    result = post_token(pmpi::Isend, invocation, token_request.address());
    release();
    invocation.set(at.dest, abi::constants().proc_null);
  }
  if (result == abi::success) result = invocation.forward();
  const int sent = pmpi::Wait(token_request.address(), abi::constants().status_ignore);
  if (result == abi::success) result = sent;

  if (result != abi::success) abandon_receive();
  return own_receive_ ? wait_for_own_receive(status) : result;
}

int DirectRoute::wait_for_own_receive(void* status) {
  abi::HandleSlot request = std::exchange(own_receive_, std::nullopt).value_or(abi::HandleSlot());
  return with_handler_of(comm_, [&] {
    for (int done = 0; awaits_pieces(); advance(), sched_yield()) {
      const int error = pmpi::Test(request.address(), &done, status);
      if (done != 0 || error != abi::success || request.get() == abi::predefined().request_null) return error;
    }
    return pmpi::Wait(request.address(), status);
  });
}

// The send half has failed. A message that has met the receive by now is delivered, since no other can get
// it.
void DirectRoute::abandon_receive() {
  if (!own_receive_) return;
  if (!offer_.withdraw()) pmpi::Cancel(own_receive_->address());
  abi::StatusSlot status;
  const int error = wait_for_own_receive(&status);
  attempt([&] { finish_alone({error, &status}); });
}

// A persistent send cannot change its buffer, so another sends its token.
int DirectRoute::post_persistent(Invocation& invocation) {
  const int result = invocation.forward();
  abi::HandleSlot request;
  halves_.send = halves_.send && result == abi::success &&
                 post_token(pmpi::Send_init, invocation, request.address()) == abi::success;
  if (!halves_.send) return result;
  persistent.substitute = request.get();
  has_substitute_ = true;
  ++outstanding.substitutes;
  return result;
}

int DirectRoute::post_token(const abi::Function& send, const Invocation& invocation, void* request) const {
  const Roles& at = invocation.call->at;
  return send(claim_.token(), sizeof(direct::Token), abi::predefined().byte_type, invocation.integer(at.dest),
              invocation.integer(at.send_tag), comm_, request);
}

// The peer's sends may be waiting for this offer, so it goes out before this rank's sends wait for theirs.
int DirectRoute::start(void* handle, const ledger::MessageNumber& message) {
  offer_.reset();
  bytes_received_direct_ = 0;
  mark();
  if (!halves_.receive || !message.is_certain()) return abi::success;
  const int result = pmpi::Start(handle);
  persistent.is_started = result == abi::success;
  if (persistent.is_started) offer_.open(node_, message, last_buffer());
  return result;
}

void DirectRoute::fetch_now(const ledger::MessageNumber& message) {
  const std::optional<Failure> failure = attempt([&] {
    Transfer transfer(Direction::to_staging);
    fetch(transfer, message);
    transfer.finish();
  });
  if (!failure) return fetched();
  if (!claim_.has_place()) throw Failure(*failure);
  fetch_alone();
}

void DirectRoute::fetch(Transfer& transfer, const ledger::MessageNumber& message) {
  if (halves_.send) claim_.claim(node_, message, first_buffer(), comm_, blocks_);
  claim_.has_place() ? claim_.fetch(transfer, first_buffer()) : StagedRoute::fetch(transfer, message);
}

void DirectRoute::fetched() {
  has_sent_direct_ = claim_.has_place();
  persistent.is_substituted = has_sent_direct_ && persistent.substitute != 0;
  if (!has_sent_direct_) return StagedRoute::fetched();
  claim_.fill();
  activity::count_staged_call();
  activity::recount_as_direct();
}

void DirectRoute::finish(Transfer& transfer, const Outcome& outcome) {
  persistent.is_started = false;
  const direct::Arrival arrival =
      halves_.receive ? offer_.conclude(outcome, last_buffer()) : direct::Arrival{};
  if (arrival.bytes > 0) {
    if (std::exchange(bytes_received_direct_, arrival.bytes) == 0 && !has_sent_direct_)
      activity::recount_as_direct();
    repair(outcome.status);
  }
  if (!halves_.receive || !offer_.deliver(transfer, last_buffer())) StagedRoute::finish(transfer, outcome);
}

bool DirectRoute::do_without_status() {
  if (offer_.withdraw()) return false;
  offer_.reset();
  return StagedRoute::do_without_status();
}

void DirectRoute::repair(void* status) const {
  if (bytes_received_direct_ > 0)
    pmpi::Status_set_elements_x(status, abi::predefined().byte_type, bytes_received_direct_);
}

}  // namespace mpimedic::guard
