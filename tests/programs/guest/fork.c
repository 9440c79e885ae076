// Starts child processes while a send and a receive of device memory are outstanding.
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "ring.h"

enum { child_status = 7 };

static void expect_child_status(int status) {
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == child_status);
}

static void fork_and_wait(void) {
  const pid_t child = fork();
  CHECK(child >= 0);
  // Not _exit: the guard's destructors must run in the child, and do no harm.
  if (child == 0) exit(child_status);
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  expect_child_status(status);
}

int main(int argc, char** argv) {
  use_memory("device");
  MPI_Init(&argc, &argv);
  const Ring ring = ring_of(MPI_COMM_WORLD);
  int* received = new_buffer(blank());
  MPI_Request requests[2];
  MPI_Irecv(received, buffer_length, MPI_INT, ring.left, 0, ring.comm, &requests[0]);
  MPI_Isend(new_buffer(pattern(ring.rank)), message_length, MPI_INT, ring.right, 0, ring.comm, &requests[1]);

  fork_and_wait();
  expect_child_status(system("exit 7"));  // NOLINT(bugprone-command-processor): the call under test

  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  expect_buffer("the receive that spanned the fork", received, message_from(ring.left));
  exchange_and_sum(ring);
  MPI_Finalize();
  return passed();
}
