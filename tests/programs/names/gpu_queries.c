// Asks whether MPI takes GPU buffers, in the two ways that applications do. A missing function means no.
#include <dlfcn.h>
#include <mpi.h>

#include "check.h"

static int supports(int gpu_type) {
  int (*query)(int, int*) = dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support");
  if (query == NULL) return 0;
  int answer = -1;
  CHECK(query(gpu_type, &answer) == MPI_SUCCESS);
  return answer;
}

int main(int argc, char** argv) {
  enum { cuda, level_zero };
  MPI_Init(&argc, &argv);
  int (*query_cuda)(void) = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
  printf("Query_cuda_support=%d GPU_query_support(CUDA)=%d GPU_query_support(ZE)=%d\n",
         query_cuda != NULL ? query_cuda() : 0, supports(cuda), supports(level_zero));
  MPI_Finalize();
  return passed();
}
