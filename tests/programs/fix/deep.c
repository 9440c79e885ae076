// deep MAIN THREAD: has an automatic array of MAIN MiB in the main thread, and of THREAD MiB in another.
#include <mpi.h>
#include <pthread.h>

#include "check.h"

static void* use_stack(void* mebibytes) {
  const size_t bytes = strtoul(mebibytes, NULL, 10) << 20;
  volatile char array[bytes + 1];
  // Every page of the first 16 MiB, so as to meet any guard page. After that, few.
  for (size_t depth = 0; depth < bytes; depth += depth < (16 << 20) ? 4096 : 16 << 20)
    array[bytes - depth] = 1;
  array[0] = 1;
  CHECK(array[0] == 1);
  return NULL;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  use_stack(argv[1]);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, use_stack, argv[2]) == 0);
  pthread_join(thread, NULL);
  MPI_Finalize();
  return passed();
}
