// The host memory that MPI gets in place of one buffer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "guard/datatype/signature.hpp"
#include "guard/process/lifetime.hpp"
#include "guard/staging/differences.hpp"
#include "guard/staging/host_pool.hpp"
#include "guard/staging/operand.hpp"
#include "guard/staging/slab.hpp"
#include "guard/staging/transfer.hpp"
#include "guard/staging/wire_type.hpp"

namespace mpimedic::guard {

// How an operation ended.
struct Outcome {
  int error = abi::success;
  void* status = nullptr;
  std::int64_t packed_bytes = INT64_MAX;  // how far MPI_Pack or MPI_Unpack got
  bool is_peek = false;                   // the request stays, and will be reported again
};

class StagedBuffer : public Recycled {
 public:
  // Takes memory and points the invocation's arguments at it. Copies nothing yet. A peer can map memory
  // that is `shared`.
  StagedBuffer(Invocation& invocation, const Operand& operand, const device::Allocation& gpu, bool shared);

  bool is_written() const;
  // Whether the status tells how much MPI wrote.
  bool needs_status() const { return needs_status_; }

  std::int64_t size() const { return packed_size_; }
  std::byte* data() const { return slot_.data() != nullptr ? slot_.data() : block_.data(); }
  // Empty if the data lies in a slab.
  const HostBlock& block() const { return block_; }
  // Some GPU allocation that the buffer touches, and whether all of it lies there.
  const device::Allocation& memory() const { return memory_; }
  bool lies_in_one_allocation() const;
  // Whether the program still has that allocation.
  bool has_memory() const;
  // Its first byte, if the program's memory is just like the packed data.
  std::optional<std::uintptr_t> contiguous_address() const;

  // First `mark`, and the copies that fetch what MPI reads. Then, when they have finished, `prepare`.
  void mark() const;
  void fetch(Transfer& transfer) const { fetch(transfer, data()); }
  void fetch(Transfer& transfer, std::byte* packed, bool is_on_gpu = false) const;
  void prepare();

  // The copies that deliver what MPI wrote.
  void deliver(Transfer& transfer, const Outcome& outcome);

  // A receive's message, which lies on a GPU in place of `data`.
  void deliver_from_gpu(Transfer& transfer, std::byte* packed, std::int64_t bytes) const;
  // Some bytes of a buffer that has a `contiguous_address`, in the transfer's direction.
  void move_bytes(Transfer& transfer, std::byte* packed, Interval bytes) const;

  // As the route's.
  bool do_without_status();

  // Elements of a buffer that is one block, in the transfer's direction.
  void move_elements(Transfer& transfer, std::int64_t first, std::int64_t count) const;
  // As `prepare`, for elements that have been fetched that way.
  void prepare_elements(std::int64_t first, std::int64_t count) const;

 private:
  struct Piece : Block {
    std::shared_ptr<const TypePlan> keep_plan;
    int index = 0;
    std::int64_t packed_offset = 0;
    // Where nothing else tells how much MPI wrote, so many of its last elements are fetched, and compared
    // afterwards.
    std::int64_t compared = 0;

    std::int64_t compared_bytes() const { return compared * plan->bounds.size; }
    std::int64_t uncompared_bytes() const { return (count - compared) * plan->bounds.size; }
    bool has_end_mark() const { return compared > 0 && compared < count; }
  };

  // What MPI gets in place of the program's arrays.
  struct BlockArrays {
    abi::HandleArray types;
    std::vector<std::int64_t> wide_displacements;
    std::vector<int> displacements;
  };

  void collect_pieces(const Operand& operand);
  bool keep_layout(OwnLayout need);
  void choose_evidence(const Invocation& invocation, const Buffer& buffer);
  void allow_for_short_blocks();
  std::byte* end_mark_of(const Piece& piece) const;
  static Piece elements(Piece piece, std::int64_t first, std::int64_t count);
  void replace_types(Invocation& invocation, const Buffer& buffer, int blocks, bool may_get_token);
  void replace_displacements(Invocation& invocation, const Buffer& buffer, int blocks);
  UnwrittenMark mark_of(const Piece& piece) const;
  std::int64_t bytes_written(const Outcome& outcome) const;
  void refuse_if_damaged() const;
  std::int64_t bytes_received(const Outcome& outcome) const;
  static void add_to(Transfer& transfer, std::byte* packed, const Piece& piece, std::int64_t count,
                     std::int64_t limit);
  void copy_image(Direction direction, std::span<const Piece> pieces, std::int64_t Block::*count) const;

  device::Allocation memory_;
  record::SmallVector<Piece, 1> pieces_;
  std::int64_t packed_size_ = 0;
  bool needs_status_ = false;
  HostBlock block_;
  SlabSlot slot_;
  std::unique_ptr<Image> image_;
  std::unique_ptr<std::byte[]> original_;  // the compared bytes, as they were
  OwnedTypes types_;
  std::unique_ptr<BlockArrays> arrays_;
};

}  // namespace mpimedic::guard
