#include "guard/staging/staged_buffer.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "guard/process/failure.hpp"
#include "guard/staging/differences.hpp"
#include "guard/staging/wire_type.hpp"

namespace mpimedic::guard {
namespace {

// The return code and the status do not always tell whether MPI wrote: MPICH 4.0 writes nothing of a
// truncated message and leaves a stale count, and MPICH 5 returns success after a user's error handler.
// Then this random mark is still there.
constexpr std::int64_t mark_size = 8;

const void* unwritten_mark() {
  static const std::uint64_t mark = [] {
    std::uint64_t bits = 0xd1c3'8b5a'e7f2'96ad;
    getentropy(&bits, sizeof bits);
    return bits;
  }();
  return &mark;
}

// Visits the runs of `count` elements, as far as the first `limit` packed bytes reach.
template <class Visit>
void for_each_run(const TypePlan& plan, std::int64_t count, std::int64_t limit, const Visit& visit) {
  if (count == 0 || limit <= 0) return;
  if (plan.dense) return visit(Run{0, 0, std::min(count * plan.bounds.size, limit)});
  for (Run run : plan.flat->layout.runs()) {
    run.repeat({count, plan.bounds.extent, plan.bounds.size});
    clip(run, limit, visit);
  }
}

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
         (is_point_to_point(call, buffer) && sends_too && call.kind == Kind::nonblocking);
}

}  // namespace

StagedBuffer::StagedBuffer(Invocation& invocation, const Operand& operand, const device::Allocation& gpu) {
  const Call& call = *invocation.call;
  const Buffer& buffer = operand.buffer();
  collect_pieces(operand);
  packed_ = host_pool().take(packed_size_, gpu);

  if (is_written() && may_write_less_unnoticed(invocation, buffer, packed_size_)) {
    extent_written_ = Written::by_comparison;
    original_ = host_pool().take_pageable(packed_size_);
    pieces_.front().reads = pieces_.front().count;
  } else if (is_written() && is_point_to_point(call, buffer) && call.kind != Kind::partitioned) {
    extent_written_ = Written::by_status;
  }

  const auto program = static_cast<std::uintptr_t>(invocation.arguments[buffer.pointer]);
  auto staged = reinterpret_cast<std::uintptr_t>(packed_.data());
  if (buffer.shape == Shape::pack_space) {
    staged -= pieces_.front().address - program;
  } else if (!keeps_types(call, buffer)) {
    replace_types(invocation, buffer, operand.block_count());
    if (buffer.displacements != none) replace_displacements(invocation, buffer, operand.block_count());
  } else if (pieces_.size() > 1 || !pieces_.front().plan->dense) {
    staged = image_.emplace(pieces_).place_of(program);
  }
  invocation.set(buffer.pointer, staged);
}

bool StagedBuffer::keeps_types(const Call& call, const Buffer& buffer) const {
  const Interval span = Image::span_of(pieces_);
  return std::ranges::any_of(
      pieces_, [&](const Piece& piece) { return must_keep_type(call, buffer, *piece.plan, span); });
}

void StagedBuffer::collect_pieces(const Operand& operand) {
  for (int index = 0; index < operand.block_count(); ++index) {
    const Block block = operand.block(index);
    if (block.count == 0) continue;
    if (!block.plan->flat) {
      throw Failure(
          Reason::unsupported,
          "cannot stage this datatype: it has an unknown constructor, nests more than %d deep, or MPI's "
          "account of it is inconsistent",
          max_type_nesting);
    }
    // Blocks of different types start aligned, as they did in the program.
    if (operand.buffer().type_per_block && !pieces_.empty() && pieces_.back().plan != block.plan) {
      packed_size_ = (packed_size_ + 15) / 16 * 16;
    }
    pieces_.push_back({block, block.plan->shared_from_this(), index, packed_size_});
    std::int64_t bytes = 0;
    if (__builtin_mul_overflow(block.count, block.plan->bounds.size, &bytes) ||
        __builtin_add_overflow(packed_size_, bytes, &packed_size_)) {
      throw Failure(Reason::bad_buffer, "count times the datatype's size is more than any memory holds");
    }
  }
}

bool StagedBuffer::is_written() const {
  return std::ranges::any_of(pieces_, [](const Piece& piece) { return piece.writes > 0; });
}

void StagedBuffer::replace_types(Invocation& invocation, const Buffer& buffer, int blocks) {
  if (!buffer.type_per_block) {
    const TypePlan& plan = *pieces_.front().plan;
    if (!plan.dense)
      invocation.set(buffer.type, types_.packed(signature_for(*invocation.call, buffer, plan)));
    return;
  }
  for (int i = 0; i < blocks; ++i)
    block_types_.push_back(abi::load_handle(invocation.pointer(buffer.type), i));
  std::unordered_map<const TypePlan*, Handle> made;
  for (const Piece& piece : pieces_) {
    if (piece.plan->dense) continue;
    const auto [entry, is_new] = made.try_emplace(piece.plan);
    if (is_new) entry->second = types_.packed(signature_for(*invocation.call, buffer, *piece.plan));
    block_types_.set(piece.index, entry->second);
  }
  invocation.set(buffer.type, block_types_.data());
}

void StagedBuffer::replace_displacements(Invocation& invocation, const Buffer& buffer, int blocks) {
  wide_displacements_.resize(blocks);
  for (const Piece& piece : pieces_) {
    wide_displacements_[piece.index] =
        piece.packed_offset / (buffer.type_per_block ? 1 : piece.plan->bounds.size);
  }
  invocation.set(buffer.displacements, wide_displacements_.data());
  if (buffer.wide_displacements) return;

  for (int i = 0; i < blocks; ++i) {
    if (wide_displacements_[i] <= INT_MAX) continue;
    if (!buffer.type_per_block) {
      throw Failure(Reason::bad_count,
                    "staged side by side, the blocks need displacements beyond an int; use the _c form");
    }
    block_types_.set(i, types_.shifted(block_types_[i], std::exchange(wide_displacements_[i], 0)));
  }
  displacements_.assign(wide_displacements_.begin(), wide_displacements_.end());
  invocation.set(buffer.displacements, displacements_.data());
}

void StagedBuffer::add_to(Transfer& transfer, const Piece& piece, std::int64_t count,
                          std::int64_t limit) const {
  for_each_run(*piece.plan, count, limit, [&](const Run& run) {
    transfer.add(piece.address, packed_.data() + piece.packed_offset, run);
  });
}

void StagedBuffer::copy_image(Direction direction, std::int64_t Block::*count) const {
  if (!image_) return;
  Transfer transfer(direction);
  for (Piece piece : pieces_) {
    piece.address = image_->place_of(piece.address);
    add_to(transfer, piece, piece.*count, INT64_MAX);
  }
  transfer.finish();
}

void StagedBuffer::fetch(Transfer& transfer) const {
  for (const Piece& piece : pieces_) add_to(transfer, piece, piece.reads, INT64_MAX);
}

void StagedBuffer::prepare() {
  copy_image(Direction::to_program, &Block::reads);
  if (extent_written_ == Written::by_comparison) std::memcpy(original_.data(), packed_.data(), packed_size_);
  for (const Piece& piece : pieces_) {
    if (is_marked(piece))
      std::memcpy(packed_.data() + piece.packed_offset, unwritten_mark(), marked_bytes(piece));
  }
}

bool StagedBuffer::is_marked(const Piece& piece) const {
  return piece.writes > 0 && piece.reads == 0 && !image_;
}

std::int64_t StagedBuffer::marked_bytes(const Piece& piece) {
  return std::min(mark_size, piece.writes * piece.plan->bounds.size);
}

bool StagedBuffer::mark_is_intact(const Piece& piece) const {
  return is_marked(piece) &&
         std::memcmp(packed_.data() + piece.packed_offset, unwritten_mark(), marked_bytes(piece)) == 0;
}

// After truncation, Open MPI's count is the sender's length.
std::int64_t StagedBuffer::bytes_received(const Outcome& outcome) const {
  if (outcome.error != abi::success &&
      (pmpi::class_of(outcome.error) != abi::constants().error.truncate || mark_is_intact(pieces_.front()))) {
    return 0;
  }
  int cancelled = 0;
  pmpi::Test_cancelled(outcome.status, &cancelled);
  std::int64_t bytes = 0;
  if (cancelled == 0) pmpi::Get_elements_x(outcome.status, abi::predefined().byte_type, &bytes);
  return bytes;
}

std::int64_t StagedBuffer::bytes_written(const Outcome& outcome) const {
  switch (extent_written_) {
    case Written::by_status: return bytes_received(outcome);
    case Written::by_comparison: return end_of_differences(packed_.data(), original_.data(), packed_size_);
    case Written::all: break;
  }
  return outcome.error == abi::success ? outcome.packed_bytes : 0;
}

void StagedBuffer::deliver(Transfer& transfer, const Outcome& outcome) {
  copy_image(Direction::to_staging, &Block::writes);
  const std::int64_t limit = bytes_written(outcome);
  for (const Piece& piece : pieces_) {
    // Fewer bytes could equal the mark by chance.
    const bool unwritten = std::min(limit, marked_bytes(piece)) == mark_size && mark_is_intact(piece);
    if (!unwritten) add_to(transfer, piece, piece.writes, limit);
  }
}

StagedBuffer::Piece StagedBuffer::from_element(std::int64_t first) const {
  Piece part = pieces_.front();
  part.address += first * part.plan->bounds.extent;
  part.packed_offset += first * part.plan->bounds.size;
  return part;
}

void StagedBuffer::move_elements(Transfer& transfer, std::int64_t first, std::int64_t count) const {
  add_to(transfer, from_element(first), count, INT64_MAX);
}

void StagedBuffer::prepare_elements(std::int64_t first, std::int64_t count) const {
  if (!image_) return;
  Piece part = from_element(first);
  part.address = image_->place_of(part.address);
  Transfer transfer(Direction::to_program);
  add_to(transfer, part, count, INT64_MAX);
  transfer.finish();
}

}  // namespace mpimedic::guard
