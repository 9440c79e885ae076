// Numbering the messages between two ranks.
//
// MPI matches in order: with the same communicator and tag, a rank's nth send to a peer meets the peer's nth
// receive from it. Whatever breaks that rule, or hides whether it holds, ends the channel: its later messages
// all go the ordinary way. Each side may end its channel without telling the other.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "guard/direct/board.hpp"
#include "guard/direct/patience.hpp"
#include "record/small_vector.hpp"

namespace mpimedic::guard::direct {

// For all channels and the tables that lead to them. No MPI or driver call is made under it.
inline constinit std::mutex numbering;

class Channel {
 public:
  Channel(const Lane& lane, bool outgoing, int peer, bool ended)
      : lane_(lane), outgoing_(outgoing), peer_(peer), ended_(ended) {}

  const Lane& lane() const { return lane_; }
  int peer() const { return peer_; }

  // These two need `numbering`.
  void end() { ended_ = true; }
  // Whether a message of this thread is now sure to come after those that other threads are posting by
  // invitation. It withdraws what it can. Otherwise a copy is under way, and the caller must try again.
  bool clear_the_way();

  // Ends the channel. False if the message must not be cancelled: it, or a later one, has gone direct, so its
  // two calls have met, though MPI may not know yet.
  bool allow_cancel(std::uint64_t number);

  // Numbers a host message around the call that posts it, where only one thread calls MPI at a time. Gives
  // its result and its number.
  template <class Post>
  std::pair<int, std::uint64_t> number_alone(const Post& post) {
    if (posting_alone_ || !posting_.empty()) end();
    const std::uint64_t number = ++count_;
    posting_alone_ = true;
    const int result = post();
    posting_alone_ = false;
    if (result != 0) end();
    return {result, number};
  }

  // The peer's rank in MPI_COMM_WORLD; negative until a GPU buffer needs it.
  std::atomic<int> world_peer{-1};
  // For the thread whose turn holds the channel.
  Patience patience;

 private:
  friend class Turn;
  using Thread = const void*;

  void wait_for_the_way(std::unique_lock<std::mutex>& lock);

  Lane lane_;
  bool outgoing_;
  int peer_;
  bool ended_;
  bool posting_alone_ = false;  // stays set if an error handler has thrown
  std::uint64_t count_ = 0;
  std::uint64_t last_claimed_ = 0;
  // The threads inside a call that posts a message here. MPI's order among these is unknown.
  record::SmallVector<Thread, 2> posting_;
  // The one among them whose message must come before any later one, and its number.
  Thread holder_ = nullptr;
  std::uint64_t held_number_ = 0;
};

using SharedChannel = std::shared_ptr<Channel>;

// One message's place in its channel, for as long as the call that posts it lasts.
class Turn {
 public:
  Turn() = default;
  // Null gives a turn in no channel.
  explicit Turn(SharedChannel channel);
  Turn(Turn&&) = default;
  Turn& operator=(Turn&& other) noexcept;
  // Ends the channel unless the message was `posted`.
  ~Turn();

  const SharedChannel& channel() const { return channel_; }
  std::uint64_t number() const { return number_; }
  void posted() { posted_ = true; }

  // A receive's. Null if its number is in doubt, or the board is full.
  Slot* invite(const Offer& offer);

  // A send's: keeps other threads' sends back until `let_go`. False if its number is in doubt.
  bool hold();
  void note_claim();
  void let_go();

 private:
  bool hold_locked();

  SharedChannel channel_;
  std::uint64_t number_ = 0;
  bool posted_ = false;
};

}  // namespace mpimedic::guard::direct
