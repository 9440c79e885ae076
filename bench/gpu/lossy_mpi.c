// Preloaded by the benchmark's test, this loses the last double of each message, or with LOSSY_MPI_HANGS
// stalls in a send. The first message is whole, since a fault may show only on a warm path.
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

static int shortened(int count, MPI_Datatype type) {
  static int calls;
  return type == MPI_DOUBLE && calls++ > 0 ? count - 1 : count;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own
int MPI_Send(const void* out, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  if (getenv("LOSSY_MPI_HANGS") != NULL) sleep(60);
  return PMPI_Send(out, shortened(count, type), type, to, tag, comm);
}

int MPI_Isend(const void* out, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return PMPI_Isend(out, shortened(count, type), type, to, tag, comm, request);
}

int MPI_Sendrecv(const void* out, int count, MPI_Datatype type, int to, int tag, void* in, int room,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status* status) {
  return PMPI_Sendrecv(out, shortened(count, type), type, to, tag, in, room, in_type, from, in_tag, comm,
                       status);
}

int MPI_Allreduce(const void* out, void* in, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
  return PMPI_Allreduce(out, in, out == MPI_IN_PLACE ? count : shortened(count, type), type, operation, comm);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
