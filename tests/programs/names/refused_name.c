// Calls MPI_Psend_init on an MPI that lacks it, and has nothing from which the guard could build it.
#include "find.h"
#include "ring.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const Ring ring = ring_of(MPI_COMM_WORLD);
  int (*psend_init)(const void*, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request*) =
      find("MPI_Psend_init");
  const int* mine = new_buffer(pattern(ring.rank));
  for (int attempt = 0; attempt < 3; ++attempt) {
    MPI_Request request;
    int error_class = MPI_SUCCESS;
    MPI_Error_class(
        psend_init(mine, 1, message_length, MPI_INT, ring.right, 0, ring.comm, MPI_INFO_NULL, &request),
        &error_class);
    CHECK(error_class == MPI_ERR_UNSUPPORTED_OPERATION);
  }
  // MPI is still usable.
  exchange_and_sum(ring);
  MPI_Finalize();
  return passed();
}
