#include "find.h"
#include "found_names.h"

static void check_isendrecv(Ring ring) {
  int (*isendrecv)(const void*, int, MPI_Datatype, int, int, void*, int, MPI_Datatype, int, int, MPI_Comm,
                   MPI_Request*) = find("MPI_Isendrecv");
  int* received = new_buffer(blank());
  MPI_Request request;
  // Each sender has its own tag, so that a mix-up of the two tags shows.
  isendrecv(new_buffer(pattern(ring.rank)), message_length, MPI_INT, ring.right, ring.rank, received,
            buffer_length, MPI_INT, ring.left, ring.left, ring.comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect_buffer("MPI_Isendrecv", received, message_from(ring.left));
}

static void check_isendrecv_replace(Ring ring) {
  int (*replace)(void*, int, MPI_Datatype, int, int, int, int, MPI_Comm, MPI_Request*) =
      find("MPI_Isendrecv_replace");
  int* buffer = new_buffer(message_from(ring.rank));
  MPI_Request request;
  replace(buffer, message_length, MPI_INT, ring.right, ring.rank, ring.left, ring.left, ring.comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect_buffer("MPI_Isendrecv_replace", buffer, message_from(ring.left));
}

void check_send_receives(Ring ring) {
  check_isendrecv(ring);
  check_isendrecv_replace(ring);
}
