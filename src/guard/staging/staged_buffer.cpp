#include "guard/staging/staged_buffer.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <unordered_map>
#include <utility>

#include "guard/datatype/packed_types.hpp"
#include "guard/process/failure.hpp"

namespace mpimedic::guard {

StagedBuffer::StagedBuffer(Invocation& invocation, const Operand& operand, const device::Allocation& gpu,
                           bool shared)
    : memory_(gpu) {
  const Call& call = *invocation.call;
  const Buffer& buffer = operand.buffer();
  collect_pieces(operand);
  if (call.kind == Kind::partitioned || host_pool().has_block_for(packed_size_, shared)) {
    block_ = host_pool().take(packed_size_, gpu, shared);
  } else {
    slot_ = SlabSlot(packed_size_, gpu, is_written());
  }

  const auto program = static_cast<std::uintptr_t>(invocation.arguments[buffer.pointer]);
  auto staged = reinterpret_cast<std::uintptr_t>(data());
  OwnLayout need = OwnLayout::no;
  for (const Piece& piece : pieces_) need = std::max(need, needs_own_layout(call, buffer, *piece.plan));
  if (buffer.shape == Shape::pack_space) {
    staged -= pieces_.front().address - program;
  } else if (!keep_layout(need)) {
    if (buffer.displacements != none) arrays_ = std::make_unique<BlockArrays>();
    replace_types(invocation, buffer, operand.block_count(), shared);
    if (buffer.displacements != none) replace_displacements(invocation, buffer, operand.block_count());
  } else if (image_) {
    staged = image_->place_of(program);
  }
  invocation.set(buffer.pointer, staged);
  choose_evidence(invocation, buffer);
}

// Whether MPI gets the program's datatypes. This makes an image, unless the packed data is one already.
bool StagedBuffer::keep_layout(OwnLayout need) {
  if (need == OwnLayout::no) return false;
  if (pieces_.size() == 1 && pieces_.front().plan->dense) return true;
  // Absolute addresses can lie so far apart that a few images would use up the address space.
  constexpr std::int64_t widest_image = std::int64_t{1} << 40;
  const Interval span = Image::span_of(pieces_);
  const std::optional<Failure> no_room = attempt([&] {
    if (need == OwnLayout::if_there_is_room && span.end - span.begin > widest_image)
      throw Failure(Reason::unsupported,
                    "MPICH would damage this long message of pair types, whose parts lie over 1 TiB apart; "
                    "send the parts in separate messages");
    image_ = std::make_unique<Image>(pieces_);
  });
  // A short message is not cut, and only a pair such as MPI_SHORT_INT has been seen to suffer from it.
  constexpr std::int64_t never_cut = 4 << 10;
  const bool may_suffer = packed_size_ > never_cut && std::ranges::any_of(pieces_, [](const Piece& piece) {
                            return piece.plan->flat->has_padded_pair;
                          });
  if (no_room && (need == OwnLayout::yes || may_suffer)) throw Failure(*no_room);
  return !no_room;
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

void StagedBuffer::replace_types(Invocation& invocation, const Buffer& buffer, int blocks,
                                 bool may_get_token) {
  const auto wire_type = [&](const TypePlan& plan) -> Handle {
    const std::optional<Signature> signature = signature_for(*invocation.call, buffer, plan, may_get_token);
    return signature ? packed_types::of(*signature, types_) : 0;
  };
  if (!buffer.type_per_block) {
    if (const Handle type = wire_type(*pieces_.front().plan); type != 0) invocation.set(buffer.type, type);
    return;
  }
  for (int i = 0; i < blocks; ++i)
    arrays_->types.push_back(abi::load_handle(invocation.pointer(buffer.type), i));
  std::unordered_map<const TypePlan*, Handle> made;
  for (const Piece& piece : pieces_) {
    if (piece.plan->dense) continue;
    const auto [entry, is_new] = made.try_emplace(piece.plan);
    if (is_new) entry->second = wire_type(*piece.plan);
    arrays_->types.set(piece.index, entry->second);
  }
  invocation.set(buffer.type, arrays_->types.data());
}

void StagedBuffer::replace_displacements(Invocation& invocation, const Buffer& buffer, int blocks) {
  arrays_->wide_displacements.resize(blocks);
  for (const Piece& piece : pieces_) {
    arrays_->wide_displacements[piece.index] =
        piece.packed_offset / (buffer.type_per_block ? 1 : piece.plan->bounds.size);
  }
  invocation.set(buffer.displacements, arrays_->wide_displacements.data());
  if (buffer.wide_displacements) return;

  for (int i = 0; i < blocks; ++i) {
    if (arrays_->wide_displacements[i] <= INT_MAX) continue;
    if (!buffer.type_per_block) {
      throw Failure(Reason::bad_count,
                    "the host copy of these blocks needs displacements that do not fit an int; use the "
                    "large-count form of this call, whose name ends in _c");
    }
    arrays_->types.set(i,
                       types_.shifted(arrays_->types[i], std::exchange(arrays_->wide_displacements[i], 0)));
  }
  arrays_->displacements.assign(arrays_->wide_displacements.begin(), arrays_->wide_displacements.end());
  invocation.set(buffer.displacements, arrays_->displacements.data());
}

bool StagedBuffer::lies_in_one_allocation() const {
  return std::ranges::all_of(pieces_, [&](const Piece& piece) {
    const Interval span = piece.span();
    return memory_.holds(span.begin) && memory_.holds(span.end - 1);
  });
}

// Not by the allocation's first byte, which in mapped memory may belong to another mapping or to none.
bool StagedBuffer::has_memory() const {
  const auto is_the_same = [&](std::uintptr_t address) { return device::locate(address) == memory_; };
  return std::ranges::any_of(pieces_, [&](const Piece& piece) {
    return piece.plan->touches_gpu(piece.address, piece.count, is_the_same);
  });
}

std::optional<std::uintptr_t> StagedBuffer::contiguous_address() const {
  const Piece& piece = pieces_.front();
  const std::vector<Run>& runs = piece.plan->flat->layout.runs();
  const bool follows_on = piece.count == 1 || piece.plan->bounds.extent == piece.plan->bounds.size;
  if (pieces_.size() > 1 || runs.size() != 1 || !runs.front().dimensions.empty() || !follows_on)
    return std::nullopt;
  return piece.address + runs.front().offset;
}

void StagedBuffer::add_to(Transfer& transfer, std::byte* packed, const Piece& piece, std::int64_t count,
                          std::int64_t limit) {
  for_each_run(*piece.plan, count, limit,
               [&](const Run& run) { transfer.add(piece.address, packed + piece.packed_offset, run); });
}

void StagedBuffer::copy_image(Direction direction, std::span<const Piece> pieces,
                              std::int64_t Block::*count) const {
  if (!image_) return;
  Transfer transfer(direction);
  for (Piece piece : pieces) {
    piece.address = image_->place_of(piece.address);
    add_to(transfer, data(), piece, piece.*count, INT64_MAX);
  }
  transfer.finish();
}

void StagedBuffer::fetch(Transfer& transfer, std::byte* packed, bool is_on_gpu) const {
  transfer.expect(memory_, is_on_gpu);
  for (const Piece& piece : pieces_) {
    add_to(transfer, packed, piece, piece.reads, INT64_MAX);
    if (const std::int64_t last = piece.compared; piece.has_end_mark())
      add_to(transfer, packed, elements(piece, piece.count - last, last), last, INT64_MAX);
  }
}

void StagedBuffer::prepare() {
  copy_image(Direction::to_program, pieces_, &Block::reads);
  std::byte* original = original_.get();
  for (const Piece& piece : pieces_)
    original = std::copy_n(data() + piece.packed_offset + piece.uncompared_bytes(), piece.compared_bytes(),
                           original);
}

void StagedBuffer::deliver(Transfer& transfer, const Outcome& outcome) {
  copy_image(Direction::to_staging, pieces_, &Block::writes);
  const std::int64_t reported = bytes_written(outcome);
  if (reported > 0 && outcome.error == abi::success) refuse_if_damaged();
  if (outcome.error != abi::success && slot_.is_overrun()) return;
  transfer.expect(memory_);
  const std::byte* original = original_.get();
  for (const Piece& piece : pieces_) {
    std::int64_t written = reported;
    if (piece.compared > 0 && (reported > 0 || !piece.has_end_mark())) {
      written = piece.uncompared_bytes();
      written += end_of_differences(data() + piece.packed_offset + written, original, piece.compared_bytes());
    }
    original += piece.compared_bytes();
    if (!mark_of(piece).disproves(written)) add_to(transfer, data(), piece, piece.writes, written);
  }
}

void StagedBuffer::deliver_from_gpu(Transfer& transfer, std::byte* packed, std::int64_t bytes) const {
  transfer.expect(memory_, true);
  add_to(transfer, packed, pieces_.front(), pieces_.front().writes, bytes);
}

void StagedBuffer::move_bytes(Transfer& transfer, std::byte* packed, Interval bytes) const {
  const Piece& piece = pieces_.front();
  const std::int64_t first = piece.plan->flat->layout.runs().front().offset;
  transfer.expect(memory_);
  if (bytes.begin < bytes.end)
    transfer.add(piece.address, packed, {first + bytes.begin, bytes.begin, bytes.end - bytes.begin});
}

StagedBuffer::Piece StagedBuffer::elements(Piece piece, std::int64_t first, std::int64_t count) {
  piece.address += first * piece.plan->bounds.extent;
  piece.packed_offset += first * piece.plan->bounds.size;
  piece.count = count;
  return piece;
}

void StagedBuffer::move_elements(Transfer& transfer, std::int64_t first, std::int64_t count) const {
  add_to(transfer, data(), elements(pieces_.front(), first, count), count, INT64_MAX);
}

void StagedBuffer::prepare_elements(std::int64_t first, std::int64_t count) const {
  copy_image(Direction::to_program, std::array{elements(pieces_.front(), first, count)}, &Block::count);
}

}  // namespace mpimedic::guard
