// `found_names MEMORY`
#include "found_names.h"

#include "check.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  use_memory(argv[1]);
  MPI_Init(&argc, &argv);
  const Ring ring = ring_of(MPI_COMM_WORLD);
  check_large_count_forms(ring);
  check_send_receives(ring);
  check_persistent_collectives(ring);
  check_status_queries(ring);
  MPI_Finalize();
  return passed();
}
