// `late_driver PATH` loads that CUDA driver only once the guard has settled on passing calls straight on.
#include <dlfcn.h>

#include "check.h"
#include "ring.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  MPI_Init(&argc, &argv);
  const Ring ring = ring_of(MPI_COMM_WORLD);
  for (int round = 0; round < 3; ++round) exchange_and_sum(ring);

  CHECK(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) == NULL);
  CHECK(dlopen(argv[1], RTLD_NOW) != NULL);
  use_memory("device");
  exchange_and_sum(ring);
  MPI_Finalize();
  return passed();
}
