// gpu_queries [MEMORY]: asks whether MPI takes GPU buffers, in each way that applications do. A missing
// function is "-".
#include <dlfcn.h>
#include <mpi.h>

#include "buffers.h"
#include "check.h"

static void ask_by_name(const char* runtime) {
  char name[32];
  snprintf(name, sizeof name, "MPIX_Query_%s_support", runtime);
  int (*query)(void) = dlsym(RTLD_DEFAULT, name);
  printf(" %s=%c", runtime, query != NULL ? '0' + query() : '-');
}

static void ask_by_kind(int kind) {
  int (*query)(int, int*) = dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support");
  int answer = -1;
  if (query != NULL) CHECK(query(kind, &answer) == MPI_SUCCESS);
  printf(" %d=%c", kind, query != NULL ? '0' + answer : '-');
}

int main(int argc, char** argv) {
  enum { cuda, level_zero, hip };
  use_memory(argc > 1 ? argv[1] : "host");
  MPI_Init(&argc, &argv);
  // So that no line of the guard's comes in between.
  static char line[256];
  setvbuf(stdout, line, _IOLBF, sizeof line);
  printf("ANSWERS");
  for (const char* const* runtime = (const char*[]){"cuda", "rocm", "hip", "ze", NULL}; *runtime != NULL;
       ++runtime)
    ask_by_name(*runtime);
  ask_by_kind(cuda);
  ask_by_kind(level_zero);
  // An MPI without that name may take HIP's kind for a bad argument.
  if (dlsym(RTLD_DEFAULT, "MPIX_Query_hip_support") != NULL) ask_by_kind(hip);
  printf(".\n");
  MPI_Finalize();
  return passed();
}
