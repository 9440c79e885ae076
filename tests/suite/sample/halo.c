// Two ranks swap a halo: halo obedient | leaky | cpu | buggy | stuck | serial
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"

static bool mpi_is_gpu_aware(void) {
  const char* value = getenv("TPETRA_ASSUME_GPU_AWARE_MPI");
  return value != NULL && strcmp(value, "1") == 0;
}

static void swap(int* out, int* in, int peer) {
  MPI_Request request;
  MPI_Irecv(in, message_length, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
  MPI_Send(out, message_length, MPI_INT, peer, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void swap_through_host(int* out, int* in, int peer) {
  Values sent;
  Values received = blank();
  read_buffer(&sent, out, sizeof sent);
  swap(sent.at, received.at, peer);
  write_buffer(in, &received, sizeof received);
}

int main(int argc, char** argv) {
  const char* kind = argc > 1 ? argv[1] : "";
  if (strcmp(kind, "serial") == 0) {
    use_memory("device");
    expect_buffer("copy", new_buffer(pattern(1)), pattern(1));
    return 0;
  }
  const bool is_leaky = strcmp(kind, "leaky") == 0;
  use_memory(is_leaky ? "managed" : strcmp(kind, "obedient") == 0 ? "device" : "host");
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int* out = new_buffer(message_from(rank));
  int* in = new_buffer(blank());

  if (strcmp(kind, "stuck") == 0) MPI_Recv(in, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (strcmp(kind, "buggy") == 0 && rank == 1) *(volatile int*)(size_t)argc = 0;
  (is_leaky || mpi_is_gpu_aware() ? swap : swap_through_host)(out, in, 1 - rank);
  expect_buffer("halo", in, message_from(1 - rank));
  if (rank == 0) puts("halo is right");
  MPI_Finalize();
  return 0;
}
