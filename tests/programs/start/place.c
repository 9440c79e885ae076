// Prints "place RANK of SIZE".
//   place thread          starts with MPI_Init_thread
//   place load LIBRARY    loads a library first
//   place child COMMAND   then runs a command, with the launcher's variables
//   place spawn           then spawns one more process
#include <dlfcn.h>
#include <mpi.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static void run(char** command) {
  pid_t child = 0;
  int status = 0;
  CHECK(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char** argv) {
  const char* role = argc > 1 ? argv[1] : "";
  if (strcmp(role, "load") == 0 && dlopen(argv[2], RTLD_LAZY) == NULL) FAIL("%s", dlerror());
  int provided = 0;
  if (strcmp(role, "thread") == 0) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  } else {
    MPI_Init(&argc, &argv);
  }
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("place %d of %d\n", rank, size);
  fflush(stdout);

  if (strcmp(role, "child") == 0 && rank == 0) run(argv + 2);
  MPI_Comm others;
  MPI_Comm_get_parent(&others);
  if (strcmp(role, "spawn") == 0) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
  }
  if (others != MPI_COMM_NULL) MPI_Comm_disconnect(&others);
  MPI_Finalize();
}
