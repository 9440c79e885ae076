#include "guard/ledger/ledger.hpp"

#include <sched.h>

#include <algorithm>
#include <mutex>

#include "guard/ledger/thread_calls.hpp"
#include "guard/process/lifetime.hpp"
#include "guard/process/outstanding.hpp"

namespace mpimedic::guard::ledger {
namespace {

using detail::ledger;

// For new entries, and for the links to operations. No MPI call is made under it, so no operation may be
// destroyed there.
constinit std::mutex writing;

// A thread that holds a sequence and comes back is in an error handler, and so past the posting.
[[gnu::tls_model("initial-exec")]] constinit thread_local int sequences_held = 0;

void add_communicator(Handle handle, std::uint64_t id, bool is_agreed, bool hides_errors, const Call* maker) {
  int rank = 0;
  int size = 0;
  pmpi::Comm_rank(handle, &rank);
  pmpi::Comm_size(handle, &size);
  // In case its last owner was freed past the guard.
  note_freed(handle);
  const std::lock_guard lock(writing);
  Communicator* entry = ledger.communicators.find(handle);
  if (entry == nullptr) entry = ledger.communicators.add(handle, [](Communicator& /*fresh*/) {});
  if (entry == nullptr) return note_missed_messages();
  entry->handle.set(handle);
  entry->id.set(id);
  entry->is_agreed.set(is_agreed);
  entry->hides_errors.set(hides_errors);
  entry->has_unread_hints.set(true);
  entry->rank.set(rank);
  entry->size.set(size);
  entry->maker.set(maker);
  entry->collectives.set(0);
  entry->team_calls.set(0);
  entry->team_history.set(0);
  entry->counts_team_calls.set(is_agreed);
  entry->derivations.set(0);
  entry->is_deriving.set(false);
  entry->files_and_windows.set(0);
  entry->channels.clear();
  entry->is_alive.set_last(true);
}

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, ours last, and their callbacks may send.
void notice_end_of_callbacks() {
  constexpr auto copy = +[](Word, Word, Word, Word, Word, int* keep) { return *keep = 0; };
  constexpr auto remove = +[](Word, Word, Word, Word) {
    ledger.is_past_callbacks.set(true);
    return abi::success;
  };
  int key = 0;
  if (pmpi::Comm_create_keyval(copy, remove, &key, 0) != abi::success) return;
  pmpi::Comm_set_attr(abi::predefined().comm_self, key, 0);
  pmpi::Comm_free_keyval(&key);
}

[[gnu::cold, gnu::noinline]] Request* add_request(Handle handle) {
  const std::lock_guard lock(writing);
  Request* known = ledger.requests.find(handle);
  return known != nullptr ? known : ledger.requests.add(handle, [](Request& /*fresh*/) {});
}

// For EarlierLinks, and under the same lock.
struct LinkHistory {
  struct Displaced {
    Handle handle;
    std::uint64_t linked_at, until;
    std::shared_ptr<Operation> operation;
  };

  std::uint64_t now = 0;
  int readers = 0;
  std::vector<Displaced> displaced;
};

// Gives the one that was there.
std::shared_ptr<Operation> replace_operation(Request& request, std::shared_ptr<Operation> operation) {
  outstanding.tracked_requests += (operation ? 1 : 0) - (request.operation ? 1 : 0);
  request.has_operation.set(operation != nullptr);
  request.linked_at = ++immortal<LinkHistory>().now;
  return std::exchange(request.operation, std::move(operation));
}

// Its handle has gone to a new request, and the call that completed it has not returned yet.
void note_displaced(Handle handle, const Request& request) {
  auto& history = immortal<LinkHistory>();
  if (request.operation && history.readers > 0)
    history.displaced.push_back({handle, request.linked_at, history.now, request.operation});
}

}  // namespace

[[gnu::cold, gnu::noinline]] void Sequence::doubt() {
  if ((word_.fetch_or(in_doubt) & held) != 0) wait_for_release();
}

bool Sequence::hold(std::uint64_t number) {
  std::uint64_t alone = number * one_message + one_call;
  if (!word_.compare_exchange_strong(alone, alone | held)) return false;
  ++sequences_held;
  return true;
}

void Sequence::release() {
  --sequences_held;
  word_ &= ~held;
}

[[gnu::cold, gnu::noinline]] void Sequence::wait_for_release() const {
  while (sequences_held == 0 && (word_ & held) != 0) sched_yield();
}

Channel* Communicator::add_channel(int peer, int tag) {
  Channel* channel = nullptr;
  if (channels.size() < max_channels) {
    const std::lock_guard lock(writing);
    channel = channels.find(Channel::key_of(peer, tag));
    if (channel != nullptr) return channel;
    channel = channels.add(Channel::key_of(peer, tag), [&](Channel& fresh) {
      fresh.key.set(Channel::key_of(peer, tag));
      fresh.communicator.set(this);
      fresh.sent.reset();
      fresh.posted.reset();
      fresh.world_peer.set(-1);
      fresh.last_sent_direct.set(0);
      fresh.vain_waits.set(0);
      fresh.sends_without_waiting.set(0);
      fresh.last_reach_of_peer.set(Reach::unknown);
      fresh.is_current.set_last(true);
    });
  }
  if (channel != nullptr) return channel;
  note_missed_messages();
  // A channel that is added after its first message would count from there.
  if (peer == record::any || tag == record::any || channels.size() < max_channels) is_agreed.set(false);
  return channels.find(Channel::key_of(peer, tag));
}

bool Communicator::has_wildcard_for(const Channel& channel) const {
  constexpr int any = record::any;
  for (const std::uint64_t key : {Channel::key_of(any, channel.tag()), Channel::key_of(channel.peer(), any),
                                  Channel::key_of(any, any)}) {
    const Channel* wildcard = channels.find(key);
    if (wildcard != nullptr && !wildcard->posted.is_unused()) return true;
  }
  return false;
}

bool MessageNumber::is_certain() const {
  return channel != nullptr && entered_alone && sequence().is_only_at(number) &&
         communicator().is_agreed.get() && (is_outgoing || !communicator().has_wildcard_for(*channel));
}

Communicator* Request::own_communicator() const {
  Communicator* its = communicator.get();
  return its != nullptr && its->id.get() == communicator_id.get() ? its : nullptr;
}

MessageNumber Request::message() const {
  if (own_communicator() == nullptr || channel.get() == nullptr) return {};
  return {channel.get(), number.get(), call.get()->at.source == none, entered_alone.get()};
}

[[gnu::noinline]] Channel* detail::look_up_channel(Handle comm, int peer, int tag) {
  Communicator* communicator = find_communicator(comm);
  return communicator != nullptr ? communicator->channel(peer, tag) : nullptr;
}

void note_freed(Handle comm) {
  Communicator* communicator = find_communicator(comm);
  if (communicator == nullptr) return;
  communicator->is_alive.set(false);
  communicator->channels.for_each([](Channel& channel) { channel.is_current.set(false); });
}

void note_world() {
  const Handle world = abi::predefined().comm_world;
  int has_world = 0;
  pmpi::Initialized(&has_world);
  if (has_world == 0 || find_communicator(world) != nullptr) return;
  ledger.first_error_handler = pmpi::error_handler_of(world);
  add_communicator(world, record::world_id, true, false, nullptr);
  notice_end_of_callbacks();
  int level = 0;
  ledger.is_serialised.set(pmpi::Query_thread(&level) == abi::success &&
                           level != abi::constants().thread_multiple);
  allow_for_threads(!ledger.is_serialised.get() || thread_calls().size() > 1);
}

// Its members agree on its parent, on how many were made of that before, and on its first rank.
void note_communicator(const Communicator& parent, bool is_agreed, const Call& maker, Handle made) {
  int is_inter = 0;
  pmpi::Comm_test_inter(made, &is_inter);
  if (is_inter != 0) return;
  const std::uint64_t id =
      Digest().add(parent.id.get()).add(parent.derivations.get()).add(pmpi::world_rank(made, 0)).value();
  add_communicator(made, id, is_agreed, parent.hides_errors.get(), &maker);
}

void note_file_or_window(const Communicator& parent, const Call& maker, Word made) {
  HashTable<Group>& table = maker.at.new_fh != none ? ledger.files : ledger.windows;
  const std::lock_guard lock(writing);
  Group* entry = table.find(made);
  if (entry == nullptr) entry = table.add(made, [](Group& /*fresh*/) {});
  if (entry == nullptr) return;
  entry->is_alive.set(false);
  entry->id.set(Digest().add(parent.id.get()).add(parent.files_and_windows.get()).value());
  entry->rank.set(parent.rank.get());
  entry->size.set(parent.size.get());
  entry->maker.set(&maker);
  entry->collectives.set(0);
  entry->is_alive.set_last(true);
}

Group* find_file_or_window(const Call& collective, Word handle) {
  Group* group =
      (collective.contact == Contact::file_collective ? ledger.files : ledger.windows).find(handle);
  return group != nullptr && group->is_alive.get_first() ? group : nullptr;
}

void note_error_handler(Communicator& communicator, Handle handler) {
  communicator.hides_errors.set(&abi::constants() != &abi::open_mpi &&
                                handler != ledger.first_error_handler &&
                                handler != abi::predefined().errors_return);
}

Request* entry_for_request(Handle handle) {
  Request* known = ledger.requests.find(handle);
  return known != nullptr ? known : add_request(handle);
}

void link(Handle handle, std::shared_ptr<Operation> operation) {
  Request* request = entry_for_request(handle);
  if (request == nullptr) throw std::bad_alloc();
  const std::lock_guard lock(writing);
  note_displaced(handle, *request);
  operation = replace_operation(*request, std::move(operation));
}

[[gnu::noinline]] void unlink(Handle handle, const Operation* operation) {
  Request* request = ledger.requests.find(handle);
  if (request == nullptr) return;
  std::shared_ptr<Operation> unlinked;
  const std::lock_guard lock(writing);
  if (operation == nullptr) note_displaced(handle, *request);
  if (operation == nullptr || request->operation.get() == operation)
    unlinked = replace_operation(*request, nullptr);
}

std::shared_ptr<Operation> operation_of(Handle handle) {
  const Request* request = ledger.requests.find(handle);
  if (request == nullptr || !request->has_operation.get()) return nullptr;
  const std::lock_guard lock(writing);
  return request->operation;
}

std::vector<std::shared_ptr<Operation>> all_operations() {
  std::vector<std::shared_ptr<Operation>> all;
  if (outstanding.tracked_requests == 0) return all;
  const std::lock_guard lock(writing);
  ledger.requests.for_each([&](const Request& request) {
    if (request.operation) all.push_back(request.operation);
  });
  return all;
}

EarlierLinks::EarlierLinks() {
  auto& history = immortal<LinkHistory>();
  const std::lock_guard lock(writing);
  ++history.readers;
  made_at_ = ++history.now;
}

EarlierLinks::~EarlierLinks() {
  auto& history = immortal<LinkHistory>();
  std::vector<LinkHistory::Displaced> forgotten;
  const std::lock_guard lock(writing);
  if (--history.readers == 0) forgotten.swap(history.displaced);
}

std::shared_ptr<Operation> EarlierLinks::operation_of(Handle handle) const {
  const Request* request = ledger.requests.find(handle);
  if (request == nullptr) return nullptr;
  const std::lock_guard lock(writing);
  if (request->linked_at < made_at_) return request->operation;
  auto& displaced = immortal<LinkHistory>().displaced;
  const auto found = std::ranges::find_if(displaced, [&](const LinkHistory::Displaced& old) {
    return old.handle == handle && old.linked_at < made_at_ && made_at_ <= old.until;
  });
  if (found == displaced.end()) return nullptr;
  std::shared_ptr<Operation> operation = std::move(found->operation);
  displaced.erase(found);
  return operation;
}

bool counts_are_complete() {
  return !ledger.has_missed_messages.get() && (ledger.is_serialised.get() || thread_calls().size() == 1);
}

bool others_may_call(const Call& waiting) {
  return (!ledger.is_serialised.get() && program_has_threads()) ||
         (waiting.kind == Kind::finalize && !ledger.is_past_callbacks.get());
}

}  // namespace mpimedic::guard::ledger
