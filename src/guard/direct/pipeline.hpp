// A long message on its way through the receiver's staging block, in pieces: the copy of one to the
// receiver's GPU overlaps with that of the next from the sender's.
#pragma once

#include <optional>

#include "guard/direct/board.hpp"
#include "guard/staging/staged_buffer.hpp"

namespace mpimedic::guard::direct {

bool can_go_in_pieces(const StagedBuffer& buffer);

// Copies all of it, and tells the slot of each piece.
void send_in_pieces(const StagedBuffer& buffer, std::byte* place, Slot& slot);

// It leaves the first bytes for the end, since the token lands on them. After a failure it starts afresh.
class PieceReceiver {
 public:
  static bool is_room_for_another();
  PieceReceiver();
  PieceReceiver(const PieceReceiver&) = delete;
  PieceReceiver& operator=(const PieceReceiver&) = delete;
  ~PieceReceiver();

  // It does not wait.
  void advance(const StagedBuffer& buffer, std::int64_t ready);
  // Waits for the copy in flight.
  void stop();
  // After that.
  void deliver_the_rest(Transfer& transfer, const StagedBuffer& buffer, std::int64_t bytes) const;

 private:
  // A page, so that the pieces stay aligned.
  static constexpr std::int64_t head = 4096;

  std::optional<Transfer> transfer_;
  std::int64_t delivered_ = head, started_ = head;
};

}  // namespace mpimedic::guard::direct
