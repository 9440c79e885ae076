// The ranks of a communicator as a ring, in which each sends to the right.
#pragma once

#include <mpi.h>

#include "buffers.h"

typedef struct {
  MPI_Comm comm;
  int rank, size, left, right;
} Ring;

static inline Ring ring_of(MPI_Comm comm) {
  Ring ring = {.comm = comm};
  MPI_Comm_rank(comm, &ring.rank);
  MPI_Comm_size(comm, &ring.size);
  ring.left = (ring.rank + ring.size - 1) % ring.size;
  ring.right = (ring.rank + 1) % ring.size;
  return ring;
}

// One each of MPI_Irecv, MPI_Send, MPI_Wait and MPI_Allreduce, with the results checked.
static inline void exchange_and_sum(Ring ring) {
  const int* sent = new_buffer(pattern(ring.rank));
  int* received = new_buffer(blank());
  MPI_Request request;
  MPI_Irecv(received, buffer_length, MPI_INT, ring.left, 0, ring.comm, &request);
  MPI_Send(sent, message_length, MPI_INT, ring.right, 0, ring.comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect_buffer("MPI_Irecv", received, message_from(ring.left));
  MPI_Allreduce(sent, received, message_length, MPI_INT, MPI_SUM, ring.comm);
  expect_buffer("MPI_Allreduce", received, sum_of_patterns(0, ring.size));
}
