#include "guard/ledger/call_record.hpp"

#include <algorithm>

#include "guard/ledger/objects.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::ledger {
namespace {

// It counts only if it finds a message, which it takes.
bool is_improbe(const Call& call) { return call.contact == Contact::probe && call.polls; }

// MPI_File_close and MPI_Win_free take the handle's address.
bool ends_file_or_window(const Call& call) {
  return is_collective_on_file_or_window(call) && call.at.fh == none && call.at.win == none;
}

bool makes_file_or_window(const Call& call) { return call.at.new_fh != none || call.at.new_win != none; }

Word file_at(const Invocation& invocation, Index index) {
  const Word* address = invocation.pointer<Word>(index);
  return address != nullptr ? *address : 0;
}

void copy_request(const Request& from, Request& to) {
  to.call.set(from.call.get());
  to.peer.set(from.peer.get());
  to.tag.set(from.tag.get());
  to.buffer.set(from.buffer.get());
  to.count.set(from.count.get());
  to.type.set(from.type.get());
  to.number.set(from.number.get());
  to.communicator.set(from.communicator.get());
  to.communicator_id.set(from.communicator_id.get());
  to.channel.set(from.channel.get());
}

}  // namespace

void CallRecord::enter(const Call& call, Caller caller) {
  enter_thread(call, caller);
  if (is_open()) {
    if (call.at.comm != none && call.contact != Contact::message)
      communicator_ = find_communicator(invocation_.handle(call.at.comm));
    if (call.at.freed != none) note_freeing(invocation_);
    switch (call.contact) {
      case Contact::message: enter_messages(call); break;
      case Contact::probe: enter_probe(call); break;
      case Contact::collective: enter_collective(call); break;
      case Contact::file_collective:
      case Contact::window_collective: enter_file_or_window(call); break;
      case Contact::completion: remember_requests(call); break;
      case Contact::start: enter_starts(call); break;
      case Contact::cancel: enter_cancel(); break;
      case Contact::comm_free: note_freed(invocation_.handle_at(0, 0)); break;
      case Contact::none: break;
    }
  }
  if (is_inner_) return;
  if (call.kind == Kind::completion) {
    thread_.requests.set(requests_before_);
    thread_.request_count.set(request_count_);
  }
  thread_.frame.set_last(caller.frame);
}

void CallRecord::enter_thread(const Call& call, Caller caller) {
  (call.polls ? thread_.polls : thread_.calls).add_one();
  if (const std::uintptr_t outer = thread_.frame.get(); outer != 0) {
    is_inner_ = caller.frame < outer;
    if (is_inner_) return;
    // This frame is not deeper than the recorded one, so an error handler has jumped out of that call.
    note_missed_messages();
  }
  if (call.polls && times_polls.get()) thread_.poll_start_ns.set(record::clock_ns(CLOCK_MONOTONIC));
  thread_.call.set(&call);
  thread_.caller.set(caller.return_address);
  thread_.number.set(0);
#pragma GCC unroll 13
  for (Index i = 0; i < call.arity; ++i) thread_.arguments[i].set(invocation_.arguments[i]);
}

void CallRecord::enter_messages(const Call& call) {
  const Roles& at = call.at;
  if (at.dest != none) send_ = enter_message(call, at.dest, at.send_tag, true);
  if (at.source != none) receive_ = enter_message(call, at.source, at.receive_tag, false);
  if (is_inner_) return;
  if (at.dest != none) thread_.send_number.set(send_.number);
  if (at.dest != none && send_.number != 0) {
    const Buffer& sent = call.buffers().front();
    send_.channel->note_size(send_.number, invocation_.number(sent.count, sent.wide_count),
                             invocation_.arguments[sent.type]);
  }
  if (at.source != none) thread_.number.set(receive_.number);
}

Channel* CallRecord::channel_of(Index comm, Index peer, Index tag) const {
  const int rank = invocation_.integer(peer);
  if (rank == abi::constants().proc_null) return nullptr;
  return find_channel(invocation_.handle(comm), std::max(rank, record::any),
                      std::max(invocation_.integer(tag), record::any));
}

MessageNumber CallRecord::enter_message(const Call& call, Index peer, Index tag, bool is_outgoing) const {
  MessageNumber message{channel_of(call.at.comm, peer, tag), 0, is_outgoing};
  if (message.channel == nullptr || call.kind == Kind::persistent) return message;
  if (is_inner_) {
    // It may be the outer call's message once more. If it is by the same function, a profiler has passed it
    // on.
    if (&call != thread_.call.get()) note_missed_messages();
    message.sequence().doubt();
    return {};
  }
  // Nothing tells which half of an MPI_Isendrecv a cancel would stop.
  if (message.communicator().hides_errors.get() ||
      (call.at.request != none && call.at.dest != none && call.at.source != none))
    message.sequence().doubt();
  std::tie(message.number, message.entered_alone) = message.sequence().enter(is_improbe(call) ? 0 : 1);
  return message;
}

void CallRecord::enter_probe(const Call& call) {
  if (call.at.message != none) return enter_messages(call);
  if (call.polls || is_inner_) return;
  // One that leaves the message waits for the one after the last receive.
  const Channel* channel = channel_of(call.at.comm, call.at.source, call.at.receive_tag);
  if (channel != nullptr) thread_.number.set(channel->posted.count() + 1);
}

void CallRecord::enter_team_call(const Call& call) const {
  if (!is_inner_) {
    constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
    communicator_->team_calls.add_one();
    return communicator_->team_history.set(communicator_->team_history.get() * odd +
                                           static_cast<std::uint64_t>(call.pattern));
  }
  // Unless it is MPI's way to make the outer call, it is a callback's, and may meet an ordinary one.
  const Call* outer = thread_.call.get();
  if (outer == nullptr || outer->contact != Contact::collective ||
      abi::to_handle(thread_.arguments[outer->at.comm].get()) != invocation_.handle(call.at.comm))
    communicator_->counts_team_calls.set(false);
}

void CallRecord::enter_collective(const Call& call) {
  const Index made = call.at.newcomm;
  // After a user's error handler, MPICH 5 reports success for a call that made no communicator.
  if (made != none && invocation_.pointer(made) != nullptr)
    abi::store_handle(invocation_.pointer(made), 0, abi::predefined().comm_null);
  if (communicator_ == nullptr) return;
  if (!is_inner_) thread_.number.set(communicator_->collectives.add_one());
  if (!is_inner_ && makes_file_or_window(call)) communicator_->files_and_windows.add_one();
  if (is_counted_for_team(call, invocation_)) enter_team_call(call);
  if (made == none) return;
  // Collective calls on one communicator never overlap, so one inside another is the way to make the outer.
  is_deriving_ = !communicator_->is_deriving.get();
  communicator_->is_deriving.set(true);
  if (is_deriving_ || !is_inner_) communicator_->derivations.add_one();
}

void CallRecord::enter_file_or_window(const Call& call) const {
  if (is_inner_) return;
  const Roles& at = call.at;
  const Word handle = call.contact == Contact::file_collective
                          ? (at.fh != none ? invocation_.arguments[at.fh] : file_at(invocation_, 0))
                          : (at.win != none ? invocation_.handle(at.win) : invocation_.handle_at(0, 0));
  Group* group = find_file_or_window(call, handle);
  thread_.file_or_window.set(group);
  if (group != nullptr) thread_.number.set(group->collectives.add_one());
}

void CallRecord::remember_requests(const Call& call) {
  if (call.at.polled != none || handles(call) == nullptr) return;
  const std::size_t count = call.at.requests != none ? std::max(invocation_.integer(call.at.count), 0) : 1;
  requests_before_ = few_requests_.data();
  if (count > few_requests_.size()) {
    many_requests_.reset(new (std::nothrow) Handle[count]);
    requests_before_ = many_requests_.get();
    if (requests_before_ == nullptr) return note_missed_messages();
  }
  const void* given = handles(call);
  for (std::size_t i = 0; i < count; ++i) requests_before_[i] = abi::load_handle(given, i);
  request_count_ = count;
}

void CallRecord::enter_starts(const Call& call) {
  remember_requests(call);
  if (is_inner_ && &call != thread_.call.get()) note_missed_messages();
  for (std::size_t i = 0; i < request_count_; ++i) {
    Request* request = find_request(request_before(i));
    if (request == nullptr) note_missed_messages();
    const MessageNumber message = request != nullptr ? request->message() : MessageNumber{};
    if (message.channel == nullptr) continue;
    if (is_inner_ || message.communicator().hides_errors.get()) message.sequence().doubt();
    if (is_inner_) continue;
    const auto [number, entered_alone] = message.sequence().enter();
    if (message.is_outgoing) {
      const Word count = request->count.get();
      message.channel->note_size(number, request->call.get()->large ? count : static_cast<int>(count),
                                 request->type.get());
    }
    request->number.set(number);
    request->entered_alone.set(entered_alone);
  }
}

void CallRecord::enter_cancel() const {
  note_missed_messages();
  const Request* request = find_request(invocation_.handle_at(0, 0));
  if (const MessageNumber message = request != nullptr ? request->message() : MessageNumber{};
      message.channel != nullptr)
    message.sequence().doubt();
}

void CallRecord::succeeded(const Call& call) {
  has_succeeded_ = true;
  if (!is_open()) return;
  if (call.at.made != none && !is_inner_) note_made(invocation_);
  if (makes_request(call)) return note_request(call);
  if (ends_file_or_window(call) && !is_inner_ && thread_.file_or_window.get() != nullptr)
    thread_.file_or_window.get()->is_alive.set(false);
  if (communicator_ == nullptr) return;
  if (makes_file_or_window(call) && !is_inner_) return note_new_file_or_window(call);
  if (call.contact == Contact::collective && call.at.newcomm != none) return note_derivation(call);
  if (call.kind == Kind::comm_info) communicator_->has_unread_hints.set(true);
  if (call.kind == Kind::comm_error_handler) note_error_handler(*communicator_, invocation_.handle(1));
}

// Of a send and receive in one call, the receive is kept.
void CallRecord::note_request(const Call& call) {
  const Roles& at = call.at;
  const Handle no_request = abi::predefined().request_null;
  const Handle handle = invocation_.handle_at(at.request, no_request);
  if (handle == no_request) return;
  const MessageNumber& message = at.source != none ? receive_ : send_;
  Request* request = entry_for_request(handle);
  if (request == nullptr) {
    if (message.channel != nullptr) message.sequence().doubt();
    return note_missed_messages();
  }
  // It is an earlier request's, whose completion has not returned yet.
  if (request->has_operation.get() && !has_linked_) unlink(handle, nullptr);

  const Index peer = at.source != none ? at.source : at.dest != none ? at.dest : at.root;
  const Index tag = at.source != none ? at.receive_tag : at.send_tag;
  const bool is_collective =
      call.contact == Contact::collective && call.kind != Kind::persistent && !is_inner_;
  request->call.set(&call);
  request->peer.set(peer != none ? invocation_.integer(peer) : 0);
  request->tag.set(tag != none ? invocation_.integer(tag) : 0);
  request->number.set(is_collective ? thread_.number.get() : message.number);
  Communicator* communicator = message.channel != nullptr ? &message.communicator() : communicator_;
  request->communicator.set(communicator);
  request->communicator_id.set(communicator != nullptr ? communicator->id.get() : 0);
  request->channel.set(message.channel);
  if (call.contact == Contact::message || at.message != none) {
    const Buffer& buffer = call.buffers().back();
    request->buffer.set(invocation_.arguments[buffer.pointer]);
    request->count.set(invocation_.arguments[buffer.count]);
    request->type.set(invocation_.arguments[buffer.type]);
  }
  request->origin.set_last(origin_of_request(call, request_handle_count()));
  add_to(request->lives, 1);
}

// What is made inside another call is MPI-IO's own, or a callback's, and its messages are not counted.
void CallRecord::note_derivation(const Call& call) {
  const Handle no_communicator = abi::predefined().comm_null;
  const Handle made = invocation_.handle_at(call.at.newcomm, no_communicator);
  const bool is_counted = is_deriving_ && (made != no_communicator || !communicator_->hides_errors.get());
  if (is_counted) communicator_->is_deriving.set(false);
  if (made != no_communicator && !is_inner_)
    note_communicator(*communicator_, is_counted && communicator_->is_agreed.get(), call, made);
}

void CallRecord::note_new_file_or_window(const Call& call) const {
  const Roles& at = call.at;
  note_file_or_window(
      *communicator_, call,
      at.new_fh != none ? file_at(invocation_, at.new_fh) : invocation_.handle_at(at.new_win, 0));
}

void CallRecord::leave_message(const Call& call, const MessageNumber& message) const {
  if (message.channel == nullptr || call.kind == Kind::persistent) return;
  const int* found = is_improbe(call) && has_succeeded_ ? invocation_.pointer<int>(call.at.flag) : nullptr;
  if (!has_succeeded_) message.sequence().doubt();
  message.sequence().leave(found != nullptr && *found != 0 ? 1 : 0);
}

void CallRecord::leave_requests(const Call& call) const {
  const void* now = request_count_ > 0 ? handles(call) : nullptr;
  for (std::size_t i = 0; i < request_count_; ++i) {
    const Handle before = request_before(i);
    const Handle after = abi::load_handle(now, i);
    Request* request = after != before || call.contact == Contact::start ? find_request(before) : nullptr;
    if (request == nullptr) continue;
    if (call.contact == Contact::start && !is_inner_) leave_message(call, request->message());
    if (after == before) continue;
    // A test that ends a request is progress.
    if (call.polls) thread_.calls.add_one();
    // Open MPI may give a request another handle as it starts.
    if (Request* moved = after != abi::predefined().request_null ? entry_for_request(after) : nullptr) {
      copy_request(*request, *moved);
      add_to(moved->lives, 1);
    }
    add_to(request->lives, -1);
  }
}

void CallRecord::leave(const Call& call) {
  if (call.at.dest != none) leave_message(call, send_);
  if (call.at.source != none) leave_message(call, receive_);
  if (call.contact == Contact::completion || call.contact == Contact::start) leave_requests(call);
  if (!has_succeeded_ && call.contact != Contact::none && call.contact != Contact::completion &&
      !is_collective_on_file_or_window(call) && !is_inner_)
    note_missed_messages();
  if (is_inner_) return;
  thread_.frame.set(0);
  if (call.polls && times_polls.get())
    thread_.polling_ns.set(thread_.polling_ns.get() + record::clock_ns(CLOCK_MONOTONIC) -
                           thread_.poll_start_ns.get());
}

}  // namespace mpimedic::guard::ledger
