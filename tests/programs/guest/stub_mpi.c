#include "stub_mpi.h"

#include <stdbool.h>
#include <string.h>

static bool running;

int MPI_Init(int* argc, char*** argv) {
  running = argc != NULL && argv != NULL;
  return running ? 0 : stub_error;
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, int datatype, int op, int comm) {
  if (!running || datatype != stub_int || op != stub_sum || comm != stub_world) return stub_error;
  memcpy(recvbuf, sendbuf, count * sizeof(int));
  return 0;
}

int MPI_Finalize(void) {
  running = false;
  return 0;
}
