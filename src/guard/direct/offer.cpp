#include "guard/direct/offer.hpp"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "guard/process/failure.hpp"
#include "guard/process/outstanding.hpp"
#include "guard/process/settings.hpp"

namespace mpimedic::guard::direct {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

MessageId id_of(const ledger::MessageNumber& message) {
  const ledger::Communicator& communicator = message.communicator();
  return {communicator.id.get(), message.is_outgoing ? communicator.rank.get() : message.channel->peer(),
          message.channel->tag(), message.number};
}

// The token may still be on its way to a later receive, so all stay checked.
void note_out_of_step(ledger::Sequence* sequence) {
  static constinit std::atomic<bool> noted{false};
  if (!noted.exchange(true)) ++outstanding.offers;
  if (sequence != nullptr) sequence->doubt();
}

[[noreturn]] void fail_out_of_step() {
  note_out_of_step(nullptr);
  throw Failure(Reason::unsupported,
                "this receive was confused with another, because an MPI call on this communicator got past "
                "mpimedic and a direct copy went to the wrong buffer; run with --no-direct");
}

bool has_token_size(const void* status) {
  return !pmpi::was_cancelled(status) && pmpi::bytes_in(status) == sizeof(Token);
}

// How long a send waits for its offer. In a ping-pong or a halo exchange the receive is posted a moment
// later. But some receivers never offer, and some post only after they have seen the message.
class Patience {
 public:
  Patience(Node& node, ledger::Channel& channel) : node_(node), channel_(channel) {}

  Clock::duration for_message(std::int64_t bytes, bool blocks, bool knows_peer) {
    if (const int left = channel_.sends_without_waiting.get(); left > 0) {
      channel_.sends_without_waiting.set(left - 1);
      return {};
    }
    // Under half of what staging it takes.
    const Clock::duration brief = std::chrono::nanoseconds(bytes / 8 + 1);
    // From this size MPI would make a blocking send wait for its receive anyway.
    constexpr std::int64_t rendezvous_bytes = 32 << 10;
    if (Clock::now() < node_.next_long_wait.load())
      return channel_.last_sent_direct.get() > 0 ? brief : Clock::duration{};
    // A peer that is about to join looks the same as one on another node, so each gets one chance.
    const bool waits_long = blocks && bytes >= rendezvous_bytes &&
                            (knows_peer || node_.is_first_wait_for(channel_.world_peer.get()));
    return waits_long ? brief + 20ms : brief;
  }

  void found() {
    channel_.vain_waits.set(0);
    channel_.sends_without_waiting.set(0);
  }

  // One miss is chance. From the second on, ever more of the channel's sends do not wait. That is no bound
  // where channels are many or misses alternate with hits, so all such waits may take a hundredth of the
  // time.
  void waited_in_vain(Clock::duration waited) {
    constexpr int most_misses = 12;
    const int misses = std::min(channel_.vain_waits.get() + 1, most_misses);
    channel_.vain_waits.set(misses);
    if (misses > 1) channel_.sends_without_waiting.set(1 << misses);
    node_.next_long_wait = std::max(node_.next_long_wait.load(), Clock::now() - 20s) + 100 * waited;
  }

 private:
  Node& node_;
  ledger::Channel& channel_;
};

// The peer, if it has an open offer for the message or makes one in time.
const Peer* await_offer(Node& node, const ledger::MessageNumber& message, std::int64_t bytes, Handle comm,
                        bool blocks) {
  ledger::Channel& channel = *message.channel;
  const MessageId id = id_of(message);
  const Peer* peer = node.find_peer(channel.world_peer.get(), false);
  const auto has_offer = [&] { return peer != nullptr && peer->board->find(id, false) != nullptr; };
  Patience patience(node, channel);
  if (!has_offer()) {
    const Clock::duration wait = patience.for_message(bytes, blocks, peer != nullptr);
    if (wait == Clock::duration{}) return nullptr;
    // Where ranks share a core, the time is up before the receiver has run at all.
    constexpr int fewest_yields = 4;
    const Clock::time_point deadline = Clock::now() + wait;
    for (int yields = 0; !has_offer(); ++yields) {
      if (yields >= fewest_yields && Clock::now() > deadline) return patience.waited_in_vain(wait), nullptr;
      // The receiver may first need one of this rank's earlier messages.
      if (int found = 0; blocks)
        pmpi::Iprobe(channel.peer(), id.tag, comm, &found, abi::constants().status_ignore);
      sched_yield();
      if (peer == nullptr) peer = node.find_peer(channel.world_peer.get(), true);
    }
  }
  patience.found();
  return peer;
}

}  // namespace

GpuPlace ReceiveOffer::offer_gpu_memory(const StagedBuffer& buffer) {
  const device::Allocation& memory = buffer.memory();
  if (!buffer.lies_in_one_allocation() || memory.kind == device::MemoryKind::managed) return {};
  if (const std::optional<std::uintptr_t> address = buffer.contiguous_address();
      address && memory.kind == device::MemoryKind::device) {
    return settle(memory) ? node_->exports.offer(memory, *address, node_->board()) : GpuPlace{};
  }
  if (spare_pays(buffer.size(), channel_->last_reach_of_peer.get()))
    spare_ = node_->spare_buffers.take(buffer.size(), memory);
  return spare_ ? node_->exports.offer(*spare_, spare_->begin, node_->board()) : GpuPlace{};
}

void ReceiveOffer::open(Node& node, const ledger::MessageNumber& message, const StagedBuffer& buffer) {
  if (!message.is_certain()) return;
  node_ = &node;
  channel_ = message.channel;
  Offer offer;
  offer.capacity = buffer.size();
  offer.gpu = buffer.memory().backend->gpu_of(buffer.memory());
  offer.on_host = {buffer.block().shared_offset(), buffer.block().capacity()};
  // After a failure here the receive is an ordinary one.
  attempt([&] { offer.on_gpu = offer_gpu_memory(buffer); });
  offer.is_spare = spare_ != nullptr;
  offer.takes_pieces = offer.on_host.offset != 0 && can_go_in_pieces(buffer);
  if (offer.on_host.offset == 0 && offer.on_gpu.serial == 0) return;

  // A cancel in another thread either finds this offer, or is seen here.
  const std::lock_guard lock(node.board_mutex);
  if (!message.is_certain()) return;
  token_ = Token(id_of(message));
  ++outstanding.offers;
  slot_ = node.board().post(id_of(message), offer);
  if (slot_ == nullptr) --outstanding.offers;
}

void ReceiveOffer::advance(const StagedBuffer& buffer) {
  if (!awaits_pieces() || slot_->ready() == 0) return;
  if (!pieces_ && !PieceReceiver::is_room_for_another()) return;
  attempt([&] {
    if (!pieces_) pieces_ = std::make_unique<PieceReceiver>();
    pieces_->advance(buffer, slot_->ready());
  });
}

bool ReceiveOffer::withdraw() {
  if (slot_ == nullptr) return false;
  std::optional<Clock::time_point> deadline;
  Slot::State state = slot_->withdraw();
  for (; state == Slot::claimed; state = slot_->withdraw()) {
    // No copy takes so long. The sender has died.
    if (!deadline) deadline = Clock::now() + 1min;
    if (Clock::now() > *deadline) return true;
    sched_yield();
  }
  return state == Slot::filled;
}

const Arrival& ReceiveOffer::conclude(const Outcome& outcome, const StagedBuffer& buffer) {
  if (slot_ != nullptr) {
    // A sender answers before its message leaves, so one that is still copying is at another message.
    const bool was_early = slot_->withdraw() == Slot::claimed;
    if (withdraw()) {
      std::byte* block = buffer.data();
      is_out_of_step_ = was_early || outcome.error != abi::success || !has_token_size(outcome.status) ||
                        std::memcmp(block, &token_, sizeof token_) != 0;
      if (is_out_of_step_) {
        note_out_of_step(&channel_->posted);
      } else {
        arrival_ = slot_->arrival();
        std::ranges::copy(arrival_.head, block);
        node_->stream.end();
      }
    }
    if (arrival_.bytes > 0 || spare_) channel_->last_reach_of_peer.set(arrival_.reach);
    close();
    if (pieces_) pieces_->stop();
  }
  if (is_out_of_step_ && outcome.error == abi::success) fail_out_of_step();
  return arrival_;
}

bool ReceiveOffer::deliver(Transfer& transfer, const StagedBuffer& buffer) {
  if (arrival_.on_gpu) {
    if (spare_)
      buffer.deliver_from_gpu(transfer, reinterpret_cast<std::byte*>(spare_->begin), arrival_.bytes);
    return true;
  }
  if (arrival_.bytes == 0 || !pieces_) return false;
  pieces_->deliver_the_rest(transfer, buffer, arrival_.bytes);
  return true;
}

// A slot whose sender has died is never used again.
void ReceiveOffer::close() {
  if (slot_->withdraw() != Slot::claimed) slot_->release();
  slot_ = nullptr;
  --outstanding.offers;
}

void ReceiveOffer::reset() {
  if (withdraw()) note_out_of_step(&channel_->posted);
  if (slot_ != nullptr) close();
  pieces_.reset();
  spare_.reset();
  arrival_ = {};
  is_out_of_step_ = false;
}

void SendClaim::claim(Node& node, const ledger::MessageNumber& message, const StagedBuffer& buffer,
                      Handle comm, bool blocks) {
  const Peer* peer = message.is_certain() ? await_offer(node, message, buffer.size(), comm, blocks) : nullptr;
  if (peer == nullptr || !message.sequence().hold(message.number)) return;
  held_ = &message.sequence();
  slot_ = peer->board->find(id_of(message), true);
  if (slot_ != nullptr) {
    // Also if it declines: the receiver may have refused a cancel by then.
    message.channel->last_sent_direct.set(message.number);
    token_ = Token(id_of(message));
    // Truncation is left to MPI.
    if (buffer.size() <= slot_->offer().capacity) choose_place(node, *peer, buffer);
  }
  if (!place_) release();
}

void SendClaim::choose_place(Node& node, const Peer& peer, const StagedBuffer& buffer) {
  const Offer& offer = slot_->offer();
  const device::Allocation& near = buffer.memory();
  const bool shares_gpu = offer.gpu == near.backend->gpu_of(near);
  if (shares_gpu) note_shared_gpu();
  arrival_ = {.bytes = buffer.size(),
              .reach = shares_gpu ? ledger::Reach::same_gpu : ledger::Reach::other_gpu};
  const auto ipc_pays = [&] {
    if (offer.is_spare) return spare_pays(buffer.size(), arrival_.reach);
    return !shares_gpu || static_cast<std::size_t>(buffer.size()) >= settings().shared_gpu_ipc_from ||
           node.stream.admits(buffer.size(), offer.gpu);
  };
  // The CPU copies whatever part of a datatype lies on the host, and cannot reach a GPU.
  if (offer.on_gpu.serial != 0 && buffer.lies_in_one_allocation() && ipc_pays()) {
    place_ = node.gpu_mappings.find_or_add(peer, offer.on_gpu, near);
    if (!place_) arrival_.reach = ledger::Reach::host_only;
  }
  arrival_.on_gpu = place_ != nullptr;
  if (!place_) place_ = node.host_mappings.find_or_add(peer, offer.on_host, near);
}

void SendClaim::fetch(Transfer& transfer, const StagedBuffer& buffer) const {
  if (!arrival_.on_gpu && slot_->offer().takes_pieces && can_go_in_pieces(buffer))
    return send_in_pieces(buffer, place_.get(), *slot_);
  buffer.fetch(transfer, place_.get(), arrival_.on_gpu);
}

void SendClaim::fill() {
  if (!arrival_.on_gpu) std::copy_n(place_.get(), arrival_.head.size(), arrival_.head.begin());
  std::exchange(slot_, nullptr)->fill(arrival_);
  place_ = nullptr;
}

void SendClaim::release() {
  if (slot_ != nullptr) std::exchange(slot_, nullptr)->decline();
  place_ = nullptr;
  if (held_ != nullptr) std::exchange(held_, nullptr)->release();
}

bool allow_cancel(Node& node, const ledger::Request& request) {
  const ledger::MessageNumber message = request.message();
  if (!node.has_joined() || message.channel == nullptr || message.number == 0) return true;
  if (message.is_outgoing) return message.channel->last_sent_direct.get() < message.number;
  const std::lock_guard lock(node.board_mutex);
  return node.board().withdraw(id_of(message));
}

void heed_hints(Node& node, ledger::Communicator& communicator, Handle comm) {
  abi::HandleSlot info;
  if (pmpi::Comm_get_info(comm, info.address()) != abi::success) return;
  const bool is_unordered = pmpi::hint(info.get(), "mpi_assert_allow_overtaking").value_or(false);
  pmpi::Info_free(info.address());
  if (is_unordered) {
    communicator.is_agreed.set(false);
    const std::lock_guard lock(node.board_mutex);
    communicator.channels.for_each(
        [&](ledger::Channel& channel) { node.board().withdraw(id_of({&channel})); });
  }
  communicator.has_unread_hints.set_last(false);
}

void check_for_stray_token(const Outcome& outcome, const StagedBuffer& buffer) {
  if (outcome.error == abi::success && buffer.size() >= std::int64_t{sizeof(Token)} &&
      Token::is_at(buffer.data()) && has_token_size(outcome.status)) {
    fail_out_of_step();
  }
}

void check_for_stray_token(const void* status, Word buffer, Handle type) {
  if (!has_token_size(status)) return;
  const TypePlan* plan = known_predefined_plan(type);
  if (plan == nullptr) plan = known_derived_plan(type);
  if (plan == nullptr || !plan->flat || plan->bounds.size == 0) return;
  std::array<std::byte, sizeof Token::mark> start{};
  for_each_run(*plan, (std::ssize(start) - 1) / plan->bounds.size + 1, std::ssize(start),
               [&](const Run& run) {
                 for_each_block(run, [&](std::int64_t at, std::int64_t packed_at) {
                   // MPI may have been given GPU memory.
                   if (device::cpu_can_read(buffer + at))
                     std::memcpy(&start[packed_at], reinterpret_cast<void*>(buffer + at), run.width);
                 });
               });
  if (Token::is_at(start.data())) fail_out_of_step();
}

}  // namespace mpimedic::guard::direct
