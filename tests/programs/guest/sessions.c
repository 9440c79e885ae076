// Uses device memory in an MPI session, and never calls MPI_Init.
#include "check.h"
#include "ring.h"

int main(void) {
#ifdef MPI_SESSION_NULL
  use_memory("device");
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "ring", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  const Ring ring = ring_of(comm);
  exchange_and_sum(ring);

  // A derived type makes the guard keep state in MPI, which must not assume MPI_COMM_WORLD.
  MPI_Datatype message;
  MPI_Type_contiguous(message_length, MPI_INT, &message);
  MPI_Type_commit(&message);
  int* received = new_buffer(blank());
  MPI_Sendrecv(new_buffer(pattern(ring.rank)), 1, message, ring.right, 0, received, 1, message, ring.left, 0,
               comm, MPI_STATUS_IGNORE);
  expect_buffer("a derived type", received, message_from(ring.left));

  MPI_Type_free(&message);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  return passed();
#else
  FAIL("MPI %d.%d has no sessions", MPI_VERSION, MPI_SUBVERSION);
#endif
}
