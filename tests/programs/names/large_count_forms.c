#include <string.h>

#include "find.h"
#include "found_names.h"

enum { most_ranks = 4, block_spacing = 200 };

// One block for each rank, of different lengths and with gaps between them.
typedef struct {
  MPI_Count counts[most_ranks];
  MPI_Aint offsets[most_ranks];
  MPI_Aint byte_offsets[most_ranks];
  MPI_Datatype types[most_ranks];
} Blocks;

// Symmetric in the two ranks, so that one description serves both ends of an all-to-all.
static Blocks blocks_of(int rank) {
  Blocks blocks;
  for (int peer = 0; peer < most_ranks; ++peer) {
    blocks.counts[peer] = 100 + rank + peer;
    blocks.offsets[peer] = (MPI_Aint)peer * block_spacing;
    blocks.byte_offsets[peer] = blocks.offsets[peer] * (MPI_Aint)sizeof(int);
    blocks.types[peer] = MPI_INT;
  }
  return blocks;
}

// Each rank's block holds that rank's pattern, from element `first` on.
static Values collected(Ring ring, const Blocks* blocks, MPI_Aint first) {
  Values values = blank();
  for (int peer = 0; peer < ring.size; ++peer) {
    const Values sent = pattern(peer);
    memcpy(values.at + blocks->offsets[peer], sent.at + first, blocks->counts[peer] * sizeof(int));
  }
  return values;
}

static void check_point_to_point(Ring ring, const int* mine) {
  int (*irecv)(void*, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*) = find("MPI_Irecv_c");
  int (*send)(const void*, MPI_Count, MPI_Datatype, int, int, MPI_Comm) = find("MPI_Send_c");
  int* received = new_buffer(blank());
  MPI_Request request;
  MPI_Status status;
  irecv(received, buffer_length, MPI_INT, ring.left, 0, ring.comm, &request);
  send(mine, message_length, MPI_INT, ring.right, 0, ring.comm);
  MPI_Wait(&request, &status);
  int count = 0;
  MPI_Get_count(&status, MPI_INT, &count);
  CHECK(count == message_length);
  expect_buffer("MPI_Irecv_c", received, message_from(ring.left));
}

static void check_allreduce(Ring ring, const int* mine) {
  int (*allreduce)(const void*, void*, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm) = find("MPI_Allreduce_c");
  int* sum = new_buffer(blank());
  allreduce(mine, sum, message_length, MPI_INT, MPI_SUM, ring.comm);
  expect_buffer("MPI_Allreduce_c", sum, sum_of_patterns(0, ring.size));
}

static void check_gatherv(Ring ring, const int* mine) {
  int (*gatherv)(const void*, MPI_Count, MPI_Datatype, void*, const MPI_Count*, const MPI_Aint*, MPI_Datatype,
                 int, MPI_Comm) = find("MPI_Gatherv_c");
  const int root = ring.size - 1;
  const Blocks blocks = blocks_of(root);
  const MPI_Count count = blocks.counts[ring.rank];
  if (ring.rank != root) {
    gatherv(mine, count, MPI_INT, NULL, NULL, NULL, MPI_INT, root, ring.comm);
    return;
  }
  int* received = new_buffer(blank());
  gatherv(mine, count, MPI_INT, received, blocks.counts, blocks.offsets, MPI_INT, root, ring.comm);
  expect_buffer("MPI_Gatherv_c", received, collected(ring, &blocks, 0));
}

static void check_ialltoallv(Ring ring, const int* mine) {
  int (*ialltoallv)(const void*, const MPI_Count*, const MPI_Aint*, MPI_Datatype, void*, const MPI_Count*,
                    const MPI_Aint*, MPI_Datatype, MPI_Comm, MPI_Request*) = find("MPI_Ialltoallv_c");
  const Blocks blocks = blocks_of(ring.rank);
  int* received = new_buffer(blank());
  MPI_Request request;
  ialltoallv(mine, blocks.counts, blocks.offsets, MPI_INT, received, blocks.counts, blocks.offsets, MPI_INT,
             ring.comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect_buffer("MPI_Ialltoallv_c", received, collected(ring, &blocks, blocks.offsets[ring.rank]));
}

static void check_alltoallw(Ring ring, const int* mine) {
  int (*alltoallw)(const void*, const MPI_Count*, const MPI_Aint*, const MPI_Datatype*, void*,
                   const MPI_Count*, const MPI_Aint*, const MPI_Datatype*, MPI_Comm) =
      find("MPI_Alltoallw_c");
  const Blocks blocks = blocks_of(ring.rank);
  int* received = new_buffer(blank());
  alltoallw(mine, blocks.counts, blocks.byte_offsets, blocks.types, received, blocks.counts,
            blocks.byte_offsets, blocks.types, ring.comm);
  expect_buffer("MPI_Alltoallw_c", received, collected(ring, &blocks, blocks.offsets[ring.rank]));
}

// In two halves, so that the position has to be read as well as written.
static void check_packing(Ring ring, const int* mine) {
  int (*pack)(const void*, MPI_Count, MPI_Datatype, void*, MPI_Count, MPI_Count*, MPI_Comm) =
      find("MPI_Pack_c");
  int (*unpack)(const void*, MPI_Count, MPI_Count*, void*, MPI_Count, MPI_Datatype, MPI_Comm) =
      find("MPI_Unpack_c");
  enum { half = message_length / 2 };
  int* packed = new_buffer(blank());
  MPI_Count packed_size = 0;
  pack(mine, half, MPI_INT, packed, sizeof(Values), &packed_size, ring.comm);
  pack(mine + half, half, MPI_INT, packed, sizeof(Values), &packed_size, ring.comm);
  expect_buffer("MPI_Pack_c", packed, message_from(ring.rank));

  int* unpacked = new_buffer(blank());
  MPI_Count position = 0;
  unpack(packed, packed_size, &position, unpacked, message_length, MPI_INT, ring.comm);
  CHECK(position == packed_size);
  expect_buffer("MPI_Unpack_c", unpacked, message_from(ring.rank));
}

void check_large_count_forms(Ring ring) {
  CHECK(ring.size <= most_ranks);
  const int* mine = new_buffer(pattern(ring.rank));
  check_point_to_point(ring, mine);
  check_allreduce(ring, mine);
  check_gatherv(ring, mine);
  check_ialltoallv(ring, mine);
  check_alltoallw(ring, mine);
  check_packing(ring, mine);
  expect_buffer("the send buffer", mine, pattern(ring.rank));
}
