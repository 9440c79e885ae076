// `exit_in_handler MEMORY exit|abort`: a signal's handler ends rank 1, while both ranks work on its window.
#include <mpi.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "buffers.h"

enum { window_bytes = 32 << 20, chosen_status = 7 };

static int aborts;

// NOLINTBEGIN(bugprone-signal-handler): many programs do so at their time limit, after a checkpoint
static void leave(int signal_number) {
  poll(NULL, 0, 100);
  if (aborts) MPI_Abort(MPI_COMM_WORLD, chosen_status);
  exit(signal_number == SIGALRM ? chosen_status : 1);
}
// NOLINTEND(bugprone-signal-handler)

int main(int argc, char** argv) {
  CHECK(argc == 3);
  aborts = strcmp(argv[2], "abort") == 0;
  use_memory(argv[1]);
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win window;
  MPI_Win_create(allocate(window_bytes), window_bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);
  MPI_Barrier(MPI_COMM_WORLD);
  signal(SIGALRM, leave);
  if (rank == 1) setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300000}, NULL);
  for (int one = 1, before = 0;; MPI_Win_flush(1, window)) {
    if (rank == 0) MPI_Fetch_and_op(&one, &before, MPI_INT, 1, 0, MPI_SUM, window);
    if (rank == 1) MPI_Win_sync(window);
  }
}
