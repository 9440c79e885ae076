// A user's program, which knows nothing of mpimedic.
//   solver halo MEMORY COUNT     swaps COUNT ints around a ring
//   solver write MEMORY COUNT    writes each rank's ints to the file `checkpoint`
//   solver serial MEMORY COUNT   uses the memory without MPI
#include <mpi.h>
#include <stdbool.h>
#include <string.h>

#include "buffers.h"
#include "check.h"

static int count;

static size_t bytes(void) { return count * sizeof(int); }

static int* values_of(int rank) {
  int* values = malloc(bytes());
  for (int i = 0; i < count; ++i) values[i] = rank * count + i + 1;
  return values;
}

static int* buffer_of(int rank) {
  int* values = values_of(rank);
  int* buffer = allocate(bytes());
  write_buffer(buffer, values, bytes());
  free(values);
  return buffer;
}

static bool holds_values_of(int rank, const int* buffer) {
  int* expected = values_of(rank);
  int* actual = malloc(bytes());
  read_buffer(actual, buffer, bytes());
  const bool same = memcmp(actual, expected, bytes()) == 0;
  free(actual);
  free(expected);
  return same;
}

// A call that is refused leaves its request as it was.
static bool swap(int* out, int* in, int next, int previous) {
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  int errors = MPI_Irecv(in, count, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[0]) != MPI_SUCCESS;
  errors += MPI_Isend(out, count, MPI_INT, next, 0, MPI_COMM_WORLD, &requests[1]) != MPI_SUCCESS;
  for (int i = 0; errors == 0 && i < 2; ++i)
    errors += MPI_Wait(&requests[i], MPI_STATUS_IGNORE) != MPI_SUCCESS;
  return errors == 0;
}

static bool swap_through_host(int* out, int* in, int next, int previous) {
  int* sent = malloc(bytes());
  int* received = malloc(bytes());
  read_buffer(sent, out, bytes());
  const bool done = swap(sent, received, next, previous);
  write_buffer(in, received, bytes());
  free(received);
  free(sent);
  return done;
}

// Like Tpetra, it assumes a GPU-aware MPI unless it is told otherwise. It takes managed memory for the
// host's.
static bool halo(const char* memory, int rank, int size) {
  const char* assumed = getenv("TPETRA_ASSUME_GPU_AWARE_MPI");
  const bool copies = assumed != NULL && strcmp(assumed, "0") == 0 && strcmp(memory, "device") == 0;
  const int previous = (rank + size - 1) % size;
  int* in = buffer_of(size);
  return (copies ? swap_through_host : swap)(buffer_of(rank), in, (rank + 1) % size, previous) &&
         holds_values_of(previous, in);
}

static bool write_checkpoint(int rank) {
  MPI_File file;
  const int flags = MPI_MODE_CREATE | MPI_MODE_WRONLY;
  if (MPI_File_open(MPI_COMM_WORLD, "checkpoint", flags, MPI_INFO_NULL, &file) != MPI_SUCCESS) return false;
  const MPI_Offset offset = rank * (MPI_Offset)bytes();
  const int result = MPI_File_write_at_all(file, offset, buffer_of(rank), count, MPI_INT, MPI_STATUS_IGNORE);
  return MPI_File_close(&file) == MPI_SUCCESS && result == MPI_SUCCESS;
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const char* memory = argv[2];
  count = (int)strtol(argv[3], NULL, 10);
  use_memory(memory);
  if (strcmp(argv[1], "serial") == 0) return holds_values_of(0, buffer_of(0)) ? passed() : 1;

  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int rank = 0, size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const bool is_right = strcmp(argv[1], "write") == 0 ? write_checkpoint(rank) : halo(memory, rank, size);
  if (rank == 0 && is_right) printf("done on %d ranks\n", size);
  MPI_Finalize();
  return is_right ? 0 : 1;
}
