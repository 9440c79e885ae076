#include "find.h"
#include "found_names.h"

// Starts the sum twice, with other data each time.
static void check_sums(const char* what, Ring ring, int* mine, const int* sum, MPI_Request request) {
  for (int round = 0; round < 2; ++round) {
    const Values values = pattern(ring.rank + round);
    write_buffer(mine, &values, sizeof values);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_buffer(what, sum, sum_of_patterns(round, ring.size));
  }
  MPI_Request_free(&request);
}

void check_persistent_collectives(Ring ring) {
  int (*init)(const void*, void*, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Info, MPI_Request*) =
      find("MPI_Allreduce_init");
  int (*init_c)(const void*, void*, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Info, MPI_Request*) =
      find("MPI_Allreduce_init_c");
  int* mine = new_buffer(blank());
  int* sum = new_buffer(blank());
  MPI_Request request;
  init(mine, sum, message_length, MPI_INT, MPI_SUM, ring.comm, MPI_INFO_NULL, &request);
  check_sums("MPI_Allreduce_init", ring, mine, sum, request);
  init_c(mine, sum, message_length, MPI_INT, MPI_SUM, ring.comm, MPI_INFO_NULL, &request);
  check_sums("MPI_Allreduce_init_c", ring, mine, sum, request);
}
