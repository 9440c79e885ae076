// Two ranks pass a GPU buffer back and forth:   ping_pong MIB TRIPS SEED [die | spawn | DIRECTORY]
// With `die`, rank 0 is killed in the middle of a copy. Two jobs with one directory wait for each other.
// With `spawn`, the job first starts another like itself.
#include <dirent.h>
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "buffers.h"
#include "check.h"

static void kill_this_rank(const void* address, uint64_t bytes, void* user) {
  (void)address, (void)bytes, (void)user;
  raise(SIGKILL);
}

static void die_in_next_copy(void) {
  char line[512];
  FILE* maps = fopen("/proc/self/maps", "r");
  CHECK(maps != NULL);
  FILE* list = fopen("mappings", "w");
  CHECK(list != NULL);
  while (fgets(line, sizeof line, maps) != NULL) fputs(line, list);
  fclose(list);
  fclose(maps);
  void (*observe)(void (*)(const void*, uint64_t, void*), void*) =
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cudaSimObserveWrites");
  observe(kill_this_rank, NULL);
}

static void meet_other_job(const char* directory, const char* name) {
  CHECK(chdir(directory) == 0 && mkdir(name, S_IRWXU) == 0);
  for (int entries = 0; entries < 4; usleep(1000)) {
    DIR* listing = opendir(".");
    CHECK(listing != NULL);
    for (entries = 0; readdir(listing) != NULL;) ++entries;
    closedir(listing);
  }
}

int main(int argc, char** argv) {
  CHECK(argc >= 4);
  const int count = (int)strtol(argv[1], NULL, 10) << 18;
  const long trips = strtol(argv[2], NULL, 10);
  const int seed = (int)strtol(argv[3], NULL, 10);
  const int dies = argc > 4 && strcmp(argv[4], "die") == 0;
  const size_t bytes = count * sizeof(int);
  use_memory("device");
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm relatives = MPI_COMM_NULL;
  MPI_Comm_get_parent(&relatives);
  if (argc > 4 && strcmp(argv[4], "spawn") == 0) {
    char* arguments[] = {argv[1], argv[2], "77", NULL};
    MPI_Comm_spawn(argv[0], arguments, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &relatives, MPI_ERRCODES_IGNORE);
  } else if (argc > 4 && !dies && rank == 0) {
    meet_other_job(argv[4], argv[3]);
  }

  int* values = malloc(bytes);
  CHECK(values != NULL);
  for (int i = 0; i < count; ++i) values[i] = seed + i;
  void* buffers[] = {allocate(bytes), allocate(bytes)};
  if (rank == 0) write_buffer(buffers[0], values, bytes);
  MPI_Barrier(MPI_COMM_WORLD);
  for (long trip = 0; trip < trips; ++trip) {
    if (dies && rank == 0 && trip == trips / 2) die_in_next_copy();
    if (rank == 0) MPI_Send(buffers[trip % 2], count, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(buffers[(trip + 1) % 2], count, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(buffers[(trip + 1) % 2], count, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  for (int buffer = 0; buffer < 2; ++buffer) {
    read_buffer(values, buffers[buffer], bytes);
    for (int i = 0; i < count; ++i) CHECK(values[i] == seed + i);
  }
  free(values);
  if (relatives != MPI_COMM_NULL) MPI_Comm_disconnect(&relatives);
  MPI_Finalize();
  return passed();
}
