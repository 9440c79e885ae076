// One rank's part in a collective: which bytes it gives to each rank, and which it gets from each.
#pragma once

#include <optional>
#include <vector>

#include "device/reduction.hpp"
#include "guard/direct/team_board.hpp"
#include "guard/staging/operand.hpp"
#include "guard/staging/transfer.hpp"

namespace mpimedic::guard::collective {

// All that a rank sends, or all that it receives. Packed, its blocks lie side by side.
class Side {
 public:
  // Gives its position among the blocks.
  std::size_t add(const Block& block, std::int64_t count);
  // What goes to that peer, or comes from it: a whole block, or some of its bytes.
  void assign(int peer, std::size_t block);
  void assign(int peer, std::size_t block, Interval bytes);
  // After all blocks are there.
  void locate(const std::optional<device::Allocation>& gpu);

  const direct::PerPeer& bytes() const { return bytes_; }
  std::int64_t packed_size() const { return packed_size_; }
  Interval span() const { return span_; }
  // Nothing unless all of it lies in one allocation.
  const std::optional<device::Allocation>& gpu_memory() const { return gpu_memory_; }
  bool has_holes() const;
  bool is_irregular() const;
  bool has_known_layout() const;

  // Of each peer's bytes, from the start of the span if it has no holes, or in the packed data.
  direct::PerPeer offsets_in_span() const;
  direct::PerPeer packed_offsets() const;

  // Copies all of it, and waits.
  void move_all(Direction direction, std::byte* packed, bool is_on_gpu) const;
  // Adds the block of one peer, in the transfer's direction.
  void move_for(int peer, Transfer& transfer, std::byte* packed, bool is_on_gpu) const;

 private:
  struct Piece : Block {
    std::int64_t packed_offset = 0;
  };

  void move(const Piece& piece, Transfer& transfer, std::byte* packed, bool is_on_gpu) const;
  template <class Start>
  direct::PerPeer offsets(const Start& start_of) const;

  std::vector<Piece> pieces_;
  std::array<std::uint8_t, direct::max_team_size> piece_of_{};
  direct::PerPeer offset_in_piece_{}, bytes_{};
  std::int64_t packed_size_ = 0;
  Interval span_{INT64_MAX, INT64_MIN};
  std::optional<device::Allocation> gpu_memory_;
};

struct Part {
  // Nothing if the call must be left to MPI, which may be going to reject it.
  static std::optional<Part> of(const Invocation& invocation, const GpuBuffers& gpu, int rank, int size);

  bool is_large() const;
  bool depends_on(int peer) const { return received.bytes()[peer] > 0; }
  bool depends_on_order() const { return reduction && reduction->depends_on_order(); }

  Pattern pattern = Pattern::none;
  std::uint64_t signature = 0;
  std::optional<device::Reduction> reduction;
  Side sent, received;
  // What arrives would overwrite what another rank has still to read.
  bool overwrites_source = false;
  // Some GPU memory of the call's, or else the thread's device.
  device::Allocation near;
};

}  // namespace mpimedic::guard::collective
