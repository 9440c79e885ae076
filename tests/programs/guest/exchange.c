// The plainest program: `exchange MEMORY`.
#include "check.h"
#include "ring.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  use_memory(argv[1]);
  MPI_Init(&argc, &argv);
  exchange_and_sum(ring_of(MPI_COMM_WORLD));
  MPI_Finalize();
  return passed();
}
