#include "guard/direct/pipeline.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "guard/process/failure.hpp"

namespace mpimedic::guard::direct {
namespace {

// On an H100 the first is the best for 1 MiB, and the second from 4 MiB on. Smaller pieces lose to the cost
// of their calls.
constexpr std::int64_t smallest_piece = 512 << 10, largest_piece = 2 << 20;

// Each holds a queue of the GPU's. The others' messages are delivered as they end.
constexpr int max_piece_receivers = 16;
constinit std::atomic<int> piece_receivers{0};

}  // namespace

bool can_go_in_pieces(const StagedBuffer& buffer) {
  return buffer.size() >= 2 * smallest_piece && buffer.contiguous_address() &&
         buffer.lies_in_one_allocation();
}

void send_in_pieces(const StagedBuffer& buffer, std::byte* place, Slot& slot) {
  const std::int64_t bytes = buffer.size();
  const std::int64_t piece = std::clamp<std::int64_t>(
      static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(bytes / 8)), smallest_piece, largest_piece);
  // While it waits for one, the next is queued already.
  std::array transfers{Transfer(Direction::to_staging), Transfer(Direction::to_staging)};
  const auto transfer_at = [&](std::int64_t at) -> Transfer& { return transfers[at / piece % 2]; };
  const auto start = [&](std::int64_t at) {
    buffer.move_bytes(transfer_at(at), place, {at, std::min(at + piece, bytes)});
    transfer_at(at).start();
  };
  start(0);
  for (std::int64_t at = 0; at < bytes; at += piece) {
    start(at + piece);
    transfer_at(at).finish();
    slot.set_ready(std::min(at + piece, bytes));
  }
}

bool PieceReceiver::is_room_for_another() { return piece_receivers < max_piece_receivers; }
PieceReceiver::PieceReceiver() { ++piece_receivers; }
PieceReceiver::~PieceReceiver() { --piece_receivers; }

void PieceReceiver::advance(const StagedBuffer& buffer, std::int64_t ready) {
  const std::optional<Failure> failure = attempt([&] {
    if (transfer_ && !transfer_->poll()) return;
    delivered_ = started_;
    if (ready <= started_) return;
    buffer.move_bytes(transfer_.emplace(Direction::to_program), buffer.data(), {started_, ready});
    transfer_->start();
    started_ = ready;
  });
  if (!failure) return;
  transfer_.reset();
  started_ = delivered_;
}

void PieceReceiver::stop() {
  if (transfer_ && !attempt([&] { transfer_->finish(); })) delivered_ = started_;
  transfer_.reset();
}

void PieceReceiver::deliver_the_rest(Transfer& transfer, const StagedBuffer& buffer,
                                     std::int64_t bytes) const {
  buffer.move_bytes(transfer, buffer.data(), {0, head});
  buffer.move_bytes(transfer, buffer.data(), {delivered_, bytes});
}

}  // namespace mpimedic::guard::direct
