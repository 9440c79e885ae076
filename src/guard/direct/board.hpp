// The start of a rank's shared file, where its receives post their offers. Two processes use it with no lock.
//
//     free -> open -> claimed -> filled      the receiver opens and frees, the sender claims and answers
//               |        `-----> declined
//               `-> withdrawn
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "device/self_test.hpp"
#include "guard/direct/places.hpp"
#include "guard/direct/team_board.hpp"
#include "guard/direct/window_board.hpp"
#include "guard/ledger/ledger.hpp"

namespace mpimedic::guard::direct {

// One message to the board's owner.
struct MessageId {
  std::uint64_t communicator;
  int source, tag;
  std::uint64_t number;
};

// What MPI carries in place of a message that has gone direct. Whichever receive gets it can tell that it is
// one, and whether it is its own. So numbers that are out of step give an error, not a success without data.
struct Token {
  Token() = default;
  explicit Token(const MessageId& message);

  static bool is_at(const std::byte* data);
  bool operator==(const Token&) const = default;

  // Drawn at random once.
  std::array<std::uint64_t, 2> mark{0x7b1f'e05c'93a4'd62e, 0xc48d'27f9'5e60'b1a3};
  std::uint64_t channel = 0, number = 0;
};

// Where a sender may put the message. It can offer both places.
struct Offer {
  std::int64_t capacity = 0;
  std::uint64_t gpu = 0;  // see Backend::gpu_of
  HostPlace on_host;
  GpuPlace on_gpu;
  bool is_spare = false;      // the place on the GPU is not the receive buffer, so another copy follows
  bool takes_pieces = false;  // from the place on the host, while more are coming
};

struct Arrival {
  std::int64_t bytes = 0;  // 0 if the message came in the ordinary way
  bool on_gpu = false;
  ledger::Reach reach = ledger::Reach::host_only;
  // On the host, the token lands on the message's first bytes. These are they.
  std::array<std::byte, sizeof(Token)> head{};
};

class Slot {
 public:
  enum State : std::uint64_t { free, open, claimed, filled, declined, withdrawn };

  // The receiver's. `withdraw` gives the state after it.
  State withdraw();
  const Arrival& arrival() const { return arrival_; }
  // How many of the first bytes are at the place on the host already.
  std::int64_t ready() const { return ready_; }
  void release();

  // The sender's, once it has claimed the slot.
  const Offer& offer() const { return offer_; }
  void set_ready(std::int64_t bytes) { ready_ = bytes; }
  void fill(const Arrival& arrival);
  void decline();

 private:
  friend class Board;
  static constexpr std::uint64_t states = 8;

  bool is_on_channel_of(const MessageId& message) const;
  void move_to(State state);

  // The state, and above it how often the slot was used. So a claim succeeds only on the offer that it read.
  std::atomic<std::uint64_t> word_;
  std::atomic<std::uint64_t> communicator_, number_;
  std::atomic<int> source_, tag_;
  std::atomic<std::int64_t> ready_;
  Offer offer_;
  Arrival arrival_;
};

// All zero at first. Only one of the owner's threads may call `post` or `withdraw` at a time.
class Board {
 public:
  // Of this layout and its rules. Guards that differ in it never meet.
  static constexpr int version = 6;
  static constexpr std::size_t max_exports = 256;

  // Null if there is no room.
  Slot* post(const MessageId& message, const Offer& offer);
  // Withdraws its channel's open offers from that message on. False if a sender has taken one of them.
  bool withdraw(const MessageId& first);

  // Null if there is no open offer for it. With `take`, it is then the caller's to answer.
  Slot* find(const MessageId& message, bool take);

  // Whether the owner still offers that allocation. A serial's remainder by `max_exports` is its place.
  bool is_exported(std::uint64_t serial) const { return exports_[serial % max_exports] == serial; }
  void set_exported(std::uint64_t serial, bool is) { exports_[serial % max_exports] = is ? serial : 0; }

  // By vendor. Each is written before the first allocation of that vendor is offered.
  std::array<device::SharedSample, record::gpu_vendors.size()> samples;
  WindowBoard windows;
  TeamBoard teams;

 private:
  static constexpr std::size_t probes = 8;
  Slot& near_home(const MessageId& message, std::size_t probe);

  std::array<Slot, 1024> slots_;
  std::array<std::atomic<std::uint64_t>, max_exports> exports_;
};

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "two processes use these atomics");

}  // namespace mpimedic::guard::direct
