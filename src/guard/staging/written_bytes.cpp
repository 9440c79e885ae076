// How a staged buffer learns how much of it MPI has written: from the status, a comparison or a mark.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "guard/process/failure.hpp"
#include "guard/staging/staged_buffer.hpp"

namespace mpimedic::guard {
namespace {

// The same on every rank, since MPI may pass a block on with what it has left alone.
constexpr std::uint64_t end_mark = 0xfff6'9e37'd1c3'8b5a;

bool may_write_less_unnoticed(const Invocation& invocation, const Buffer& buffer, std::int64_t size) {
  const Call& call = *invocation.call;
  if (call.at.target_count != none) {
    const TypePlan* target = plan_of(invocation.handle(call.at.target_datatype));
    return target != nullptr &&
           invocation.number(call.at.target_count, call.large) * target->bounds.size < size;
  }
  // MPICH's MPI_Isendrecv leaves the status empty.
  const bool sends_too = call.buffer_count > 1 || buffer.access == Access::update;
  return buffer.may_be_short ||
         (is_received_into(call, buffer) && sends_too && call.kind == Kind::nonblocking);
}

}  // namespace

void StagedBuffer::choose_evidence(const Invocation& invocation, const Buffer& buffer) {
  const Call& call = *invocation.call;
  if (is_written() && may_write_less_unnoticed(invocation, buffer, packed_size_)) {
    pieces_.front().reads = pieces_.front().compared = pieces_.front().count;
  } else {
    needs_status_ = is_written() && is_received_into(call, buffer) && call.kind != Kind::partitioned;
  }
  if (call.contact == Contact::collective && call.at.op == none) allow_for_short_blocks();
  std::int64_t compared_bytes = 0;
  for (const Piece& piece : pieces_) compared_bytes += piece.compared_bytes();
  if (compared_bytes > 0) original_ = std::make_unique_for_overwrite<std::byte[]>(compared_bytes);
}

// MPIs let a collective's receive count exceed what is sent, leave the rest alone, and do not say so. A
// comparison of all would slow a large call. There only the end of each block is compared, and the call fails
// if a mark before that stays.
void StagedBuffer::allow_for_short_blocks() {
  constexpr std::int64_t largest_exact = 1 << 20;
  constexpr std::int64_t smallest_marked = 4 << 10;
  constexpr std::int64_t end_bytes = 300;
  for (Piece& piece : pieces_) {
    if (piece.reads >= piece.writes) continue;
    const std::int64_t element = piece.plan->bounds.size;
    const std::int64_t last = (end_bytes - 1) / element + 1;
    if (packed_size_ <= largest_exact || image_ || (piece.count - last) * element < smallest_marked) {
      piece.reads = piece.compared = piece.count;
    } else {
      piece.compared = last;
    }
  }
}

std::byte* StagedBuffer::end_mark_of(const Piece& piece) const {
  return data() + piece.packed_offset + piece.uncompared_bytes() - sizeof end_mark;
}

void StagedBuffer::mark() const {
  slot_.mark();
  for (const Piece& piece : pieces_) {
    mark_of(piece).set();
    if (piece.has_end_mark()) std::memcpy(end_mark_of(piece), &end_mark, sizeof end_mark);
  }
}

UnwrittenMark StagedBuffer::mark_of(const Piece& piece) const {
  if (piece.reads > 0 || image_) return {};
  return {data() + piece.packed_offset, piece.writes * piece.plan->bounds.size};
}

// After truncation, Open MPI's count is the sender's length.
std::int64_t StagedBuffer::bytes_received(const Outcome& outcome) const {
  if (outcome.error != abi::success && (pmpi::class_of(outcome.error) != abi::constants().error.truncate ||
                                        mark_of(pieces_.front()).is_intact())) {
    return 0;
  }
  return pmpi::was_cancelled(outcome.status) ? 0 : pmpi::bytes_in(outcome.status);
}

std::int64_t StagedBuffer::bytes_written(const Outcome& outcome) const {
  if (needs_status_) return bytes_received(outcome);
  return outcome.error == abi::success ? outcome.packed_bytes : 0;
}

void StagedBuffer::refuse_if_damaged() const {
  if (slot_.is_overrun())
    throw Failure(Reason::bad_count,
                  "another receive of this rank was too short for its message, and MPI wrote the rest over "
                  "this receive's data; raise the count of the short one");
  for (const Piece& piece : pieces_) {
    if (piece.has_end_mark() && !mark_of(piece).is_intact() &&
        std::memcmp(end_mark_of(piece), &end_mark, sizeof end_mark) == 0)
      throw Failure(Reason::bad_count,
                    "the receive count is larger than what was sent, which MPI forbids; give the exact "
                    "count, since mpimedic can make up for that only in a GPU buffer of up to 1 MiB");
  }
}

// The block gets the buffer's present contents, so that a comparison will tell. Its first word comes last, in
// case one of MPI's own threads has begun to write meanwhile.
bool StagedBuffer::do_without_status() {
  if (!needs_status()) return true;
  Piece& piece = pieces_.front();
  const std::atomic_ref first_word(*reinterpret_cast<std::uint64_t*>(data()));
  constexpr std::int64_t word = sizeof(std::uint64_t);
  original_ = std::make_unique<std::byte[]>(std::max(packed_size_, word));
  Transfer transfer(Direction::to_staging);
  transfer.expect(memory_);
  add_to(transfer, original_.get(), piece, piece.count, INT64_MAX);
  transfer.finish();

  std::uint64_t marked = first_word;
  if (!mark_of(piece).is_intact()) return false;
  if (packed_size_ > word) std::memcpy(data() + word, original_.get() + word, packed_size_ - word);
  std::uint64_t present = 0;
  std::memcpy(&present, original_.get(), word);
  if (!first_word.compare_exchange_strong(marked, present))
    throw Failure(Reason::unsupported,
                  "the message of a freed receive arrived just as MPI was ending, and cannot be copied to "
                  "the GPU; call MPI_Wait on the receive instead of MPI_Request_free");
  needs_status_ = false;
  piece.reads = piece.compared = piece.count;
  return true;
}

}  // namespace mpimedic::guard
