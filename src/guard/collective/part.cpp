#include "guard/collective/part.hpp"

#include <algorithm>

#include "guard/collective/reductions.hpp"
#include "guard/process/hash.hpp"
#include "guard/process/settings.hpp"

namespace mpimedic::guard::collective {
namespace {

// Fills a part from the table's row.
class Reader {
 public:
  Reader(const Invocation& invocation, Part& part, int rank, int size)
      : invocation_(invocation),
        call_(*invocation.call),
        sent_(invocation, call_.buffers().front()),
        received_(invocation, call_.buffers().back()),
        part_(part),
        rank_(rank),
        size_(size),
        root_(call_.at.root != none ? invocation.integer(call_.at.root) : 0),
        is_in_place_(invocation.arguments[0] == abi::constants().in_place) {}

  bool is_in_place() const { return is_in_place_; }

  // False for arguments that MPI may reject.
  bool read() {
    if (root_ < 0 || root_ >= size_ || !is_sound(sent_) || !is_sound(received_)) return false;
    if (is_in_place_ && (part_.pattern == Pattern::broadcast || (call_.at.root != none && rank_ != root_)))
      return false;
    Digest signature;
    signature.add(static_cast<int>(part_.pattern)).add(root_);
    if (call_.at.op != none) {
      part_.reduction =
          reduction_of(invocation_.handle(call_.at.op), invocation_.handle(sent_.buffer().type));
      if (!part_.reduction) return false;
      signature.add(part_.reduction->operation).add(part_.reduction->type).add(part_.reduction->part_bytes);
      read_reduction(signature);
    } else {
      part_.pattern == Pattern::broadcast ? read_broadcast() : read_exchange();
    }
    part_.signature = signature.value();
    return true;
  }

 private:
  static Block block_of(const Operand& operand, int index) {
    return index < operand.block_count() ? operand.block(index) : Block{};
  }

  // An operand reads a bad count or type as no data. The other ranks then see that the sizes do not match.
  static bool is_sound(const Operand& operand) { return !operand.may_have_unchecked_types(); }

  void read_broadcast() {
    if (rank_ != root_) {
      const Block block = block_of(received_, 0);
      return part_.received.assign(root_, part_.received.add(block, block.count));
    }
    const Block block = block_of(sent_, 0);
    const std::size_t whole = part_.sent.add(block, block.count);
    for (int peer = 0; peer < size_; ++peer) {
      if (peer != rank_) part_.sent.assign(peer, whole);
    }
  }

  void read_exchange() {
    const auto add_sent = [&](int index) {
      const Block block = block_of(is_in_place_ ? received_ : sent_, index);
      return part_.sent.add(block, block.reads);
    };
    const bool gathers = part_.pattern == Pattern::allgather;
    const std::size_t for_all = gathers ? add_sent(is_in_place_ ? rank_ : 0) : 0;
    for (int peer = 0; peer < size_; ++peer) {
      if (is_in_place_ && peer == rank_) continue;
      part_.sent.assign(peer, gathers ? for_all : add_sent(peer));
      const Block block = block_of(received_, peer);
      part_.received.assign(peer, part_.received.add(block, block.writes));
    }
    part_.overwrites_source = is_in_place_ && !gathers;
  }

  void read_reduction(Digest& signature) {
    const Block input = block_of(is_in_place_ ? received_ : sent_, 0);
    const Block output = block_of(received_, 0);
    const std::size_t given = part_.sent.add(input, input.reads);
    const std::size_t result = part_.received.add(output, output.writes);
    const Buffer& buffer = sent_.buffer();
    const bool scatters = part_.pattern == Pattern::reduce_scatter;
    std::int64_t offset = 0;
    for (int peer = 0; peer < size_; ++peer) {
      part_.received.assign(peer, result);
      if (input.count == 0 || (part_.pattern == Pattern::reduce && peer != root_)) continue;
      const std::int64_t count = buffer.count_per_block
                                     ? invocation_.element(buffer.count, peer, buffer.wide_count)
                                     : invocation_.number(buffer.count, buffer.wide_count);
      const std::int64_t bytes = count * input.plan->bounds.size;
      part_.sent.assign(peer, given, {offset, offset + bytes});
      signature.add(bytes);
      if (scatters) offset += bytes;
    }
    part_.overwrites_source = is_in_place_ && scatters;
  }

  const Invocation& invocation_;
  const Call& call_;
  const Operand sent_, received_;
  Part& part_;
  const int rank_, size_, root_;
  const bool is_in_place_;
};

// One queue, on that device, makes this rank's copies.
bool can_be_moved_from(const device::Allocation& near, const Part& part, const GpuBuffers& gpu) {
  const device::Capabilities can = near.backend->capabilities();
  const auto is_reached = [&](const std::optional<device::Allocation>& memory) {
    return !memory || (memory->backend == near.backend &&
                       (can.reaches_other_devices || memory->context == near.context));
  };
  return (can.has_kernels || !(part.reduction || part.sent.is_irregular() || part.received.is_irregular())) &&
         std::ranges::all_of(gpu.memory, is_reached) && can_copy(near);
}

}  // namespace

std::size_t Side::add(const Block& block, std::int64_t count) {
  Piece& piece = pieces_.emplace_back(Piece{block, packed_size_});
  piece.count = count;
  if (count > 0) {
    packed_size_ += count * block.plan->bounds.size;
    span_ = {std::min(span_.begin, piece.span().begin), std::max(span_.end, piece.span().end)};
  }
  return pieces_.size() - 1;
}

void Side::assign(int peer, std::size_t block) {
  const Piece& piece = pieces_[block];
  assign(peer, block, {0, piece.count > 0 ? piece.count * piece.plan->bounds.size : 0});
}

void Side::assign(int peer, std::size_t block, Interval bytes) {
  piece_of_[peer] = static_cast<std::uint8_t>(block);
  offset_in_piece_[peer] = bytes.begin;
  bytes_[peer] = bytes.end - bytes.begin;
}

void Side::locate(const std::optional<device::Allocation>& gpu) {
  if (gpu && gpu->holds(span_.begin) && gpu->holds(span_.end - 1)) gpu_memory_ = gpu;
}

bool Side::has_holes() const {
  return std::ranges::any_of(pieces_,
                             [](const Piece& piece) { return piece.count > 0 && !piece.plan->dense; });
}

bool Side::is_irregular() const {
  return std::ranges::any_of(
      pieces_, [](const Piece& piece) { return piece.count > 0 && piece.plan->is_irregular(); });
}

bool Side::has_known_layout() const {
  return std::ranges::all_of(bytes_, [](std::int64_t bytes) { return bytes >= 0; }) &&
         std::ranges::all_of(pieces_, [](const Piece& piece) {
           return piece.count == 0 || (piece.plan->flat && piece.span().begin != 0);
         });
}

template <class Start>
direct::PerPeer Side::offsets(const Start& start_of) const {
  direct::PerPeer all{};
  for (std::size_t peer = 0; peer < all.size(); ++peer) {
    if (bytes_[peer] > 0) all[peer] = start_of(pieces_[piece_of_[peer]]) + offset_in_piece_[peer];
  }
  return all;
}

direct::PerPeer Side::offsets_in_span() const {
  return offsets([&](const Piece& piece) { return static_cast<std::int64_t>(piece.address) - span_.begin; });
}

direct::PerPeer Side::packed_offsets() const {
  return offsets([](const Piece& piece) { return piece.packed_offset; });
}

void Side::move(const Piece& piece, Transfer& transfer, std::byte* packed, bool is_on_gpu) const {
  if (piece.count == 0) return;
  transfer.expect(gpu_memory_.value_or(device::Allocation{}), is_on_gpu);
  for_each_run(*piece.plan, piece.count, INT64_MAX,
               [&](const Run& run) { transfer.add(piece.address, packed, run); });
}

void Side::move_all(Direction direction, std::byte* packed, bool is_on_gpu) const {
  Transfer transfer(direction);
  for (const Piece& piece : pieces_) move(piece, transfer, packed + piece.packed_offset, is_on_gpu);
  transfer.finish();
}

void Side::move_for(int peer, Transfer& transfer, std::byte* packed, bool is_on_gpu) const {
  move(pieces_[piece_of_[peer]], transfer, packed, is_on_gpu);
}

std::optional<Part> Part::of(const Invocation& invocation, const GpuBuffers& gpu, int rank, int size) {
  Part part;
  part.pattern = invocation.call->pattern;
  Reader reader(invocation, part, rank, size);
  if (!reader.read() || !part.sent.has_known_layout() || !part.received.has_known_layout())
    return std::nullopt;
  const Interval sent = part.sent.span();
  const Interval received = part.received.span();
  if (!reader.is_in_place() && sent.begin < received.end && received.begin < sent.end) return std::nullopt;

  const std::optional<device::Allocation> near =
      gpu.any() ? gpu.memory[gpu.first()] : device::current_device();
  if (!near || !can_be_moved_from(*near, part, gpu)) return std::nullopt;
  part.near = *near;
  part.sent.locate(gpu.memory[reader.is_in_place() ? 1 : 0]);
  part.received.locate(gpu.memory[1]);
  return part;
}

bool Part::is_large() const {
  const std::int64_t bytes = std::max(sent.packed_size(), received.packed_size());
  return bytes > 0 && static_cast<std::size_t>(bytes) >= settings().direct_from;
}

}  // namespace mpimedic::guard::collective
