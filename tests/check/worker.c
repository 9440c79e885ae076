// worker MEMORY [CALL...]: a program for `check`. It notes in the file $WORKER_LOG how far it gets, and makes
// each call on that memory, comparing the data.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"

static void note(const char* stage) {
  FILE* log = getenv("WORKER_LOG") != NULL ? fopen(getenv("WORKER_LOG"), "a") : NULL;
  if (log == NULL) return;
  fprintf(log, "%s\n", stage);
  fclose(log);
}

static void make_call(const char* call, int rank, int size) {
  const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  int* own = new_buffer(message_from(rank));
  int* received = new_buffer(blank());
  Values expected = message_from(previous);
  if (strcmp(call, "isend") == 0 || strcmp(call, "issend") == 0) {
    MPI_Request requests[2];
    MPI_Irecv(received, message_length, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[0]);
    (strcmp(call, "isend") == 0 ? MPI_Isend : MPI_Issend)(own, message_length, MPI_INT, next, 0,
                                                          MPI_COMM_WORLD, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  } else if (strcmp(call, "sendrecv") == 0) {
    MPI_Sendrecv(own, message_length, MPI_INT, next, 0, received, message_length, MPI_INT, previous, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (strcmp(call, "bcast") == 0) {
    MPI_Bcast(received = own, message_length, MPI_INT, 0, MPI_COMM_WORLD);
    expected = message_from(0);
  } else {
    MPI_Allreduce(own, received, message_length, strcmp(call, "sum") == 0 ? MPI_INT : MPI_UNSIGNED, MPI_SUM,
                  MPI_COMM_WORLD);
    expected = sum_of_patterns(0, size);
  }
  expect_buffer(call, received, expected);
}

int main(int argc, char** argv) {
  note("main");
  use_memory(argc > 1 ? argv[1] : "host");
  MPI_Init(&argc, &argv);
  note("work");
  int rank = 0, size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 2; i < argc; ++i) make_call(argv[i], rank, size);
  MPI_Finalize();
  return 0;
}
