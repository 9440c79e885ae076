// busy WAY [SECONDS]: a correct program that goes on for a while, well or wastefully.
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#include "buffers.h"

static int rank, size;
static const char* way;
static volatile int is_over;

static int is(const char* name) { return strcmp(way, name) == 0; }

static void compute(long steps) {
  for (volatile long done = 0; done < steps;) done = done + 1;
}

static void* help(void* unused) {
  while (!is_over) compute(1000);
  return unused;
}

// It looks at no result, as many programs do.
static void write_results(void) {
  FILE* file = fopen(getenv("RESULTS"), "w");
  CHECK(file != NULL);
  for (int line = 0; line < (is("write_little") ? 1 : 100000); ++line) fprintf(file, "%d\n", line);
  fclose(file);
}

static void hold_memory(void) {
  const size_t bytes = strtoul(getenv("MEBIBYTES"), NULL, 10) << 20;
  char* memory = malloc(bytes);
  CHECK(memory != NULL);
  memset(memory, 1, bytes);
  MPI_Barrier(MPI_COMM_WORLD);
  free(memory);
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  way = argv[1];
  const double seconds = argc > 2 ? strtod(argv[2], NULL) : 1.5;
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0 && (is("write") || is("write_little"))) write_results();
  if (is("memory")) hold_memory();

  pthread_t helpers[3];
  const int helper_count = is("threads") ? 3 : 0;
  for (int i = 0; i < helper_count; ++i) CHECK(pthread_create(&helpers[i], NULL, help, NULL) == 0);
  use_memory(is("gpu_messages") || is("gpu_work") || is("own_gpu") ? "device" : "host");
  if (is("own_gpu")) {
    void* context = NULL;
    DRIVER(cuDevicePrimaryCtxRetain, (void**, int), &context, rank);
    DRIVER(cuCtxSetCurrent, (void*), context);
  }
  const int bytes = is("gpu_messages") ? 8 << 20 : 64;
  void* out = allocate(bytes);
  void* in = allocate(bytes);
  const double end = MPI_Wtime() + seconds;
  for (int goes_on = 1; goes_on;) {
    if (!is("messages") && !is("gpu_messages")) compute(is("uneven") && rank == size - 1 ? 6000000 : 1000000);
    MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    goes_on = MPI_Wtime() < end;
    MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  // NOLINTNEXTLINE(bugprone-command-processor): a fixed command
  if (is("addresses")) CHECK(system("grep VmSize /proc/$PPID/status") == 0);
  is_over = 1;
  for (int i = 0; i < helper_count; ++i) CHECK(pthread_join(helpers[i], NULL) == 0);
  MPI_Finalize();
  return passed();
}
