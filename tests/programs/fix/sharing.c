// Sends small and large messages, and fills windows larger than the tests' /dev/shm.
#include <mpi.h>
#include <string.h>

#include "check.h"

enum { large = 2 << 20 };

static void pass_round(int rank, int size, int bytes) {
  static char sent[large], received[large];
  const int left = (rank + size - 1) % size;
  memset(sent, rank + 1, bytes);
  MPI_Sendrecv(sent, bytes, MPI_CHAR, (rank + 1) % size, 0, received, bytes, MPI_CHAR, left, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(received[0] == left + 1 && received[bytes - 1] == left + 1);
}

static void read_neighbours_window(void) {
  MPI_Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int rank, size, unit;
  MPI_Comm_rank(node, &rank);
  MPI_Comm_size(node, &size);
  char* memory;
  MPI_Win window;
  MPI_Win_allocate_shared(large, 1, MPI_INFO_NULL, node, &memory, &window);
  MPI_Win_fence(0, window);
  memset(memory, rank + 1, large);
  MPI_Win_fence(0, window);
  MPI_Aint bytes;
  MPI_Win_shared_query(window, (rank + 1) % size, &bytes, &unit, &memory);
  CHECK(memory[large - 1] == (rank + 1) % size + 1);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int bytes = 8; bytes <= large; bytes *= 8) pass_round(rank, size, bytes);
  read_neighbours_window();
  MPI_Finalize();
  return passed();
}
