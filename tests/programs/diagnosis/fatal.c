// fatal WAY: rank 1 meets a fatal MPI error or gives up, or does something that only looks like it.
#include <errno.h>
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "buffers.h"

#define ROUTINE __attribute__((noinline)) static void

static int rank;
static int numbers[1 << 18];
static const char* argument;

// ---- Errors in MPI calls

ROUTINE send_to_no_rank(void) {
  if (rank == 1) MPI_Send(numbers, 3, MPI_INT, 41, 6, MPI_COMM_WORLD);  // no rank
}

// The guard does not wrap this call.
ROUTINE make_bad_type(void) {
  MPI_Datatype type;
  if (rank == 1) MPI_Type_contiguous(-2, MPI_INT, &type);  // bad type
}

ROUTINE truncate_in_receive(void) {
  if (rank == 0) MPI_Send(numbers, 100, MPI_INT, 1, 7, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(numbers, 10, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // receive
}

// Only the second of its receives is too short, and a later message with that tag is not too long.
ROUTINE truncate_in_wait(void) {
  MPI_Datatype triple;
  MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
  MPI_Type_commit(&triple);
  if (rank == 0) {
    MPI_Send(numbers, 2, MPI_INT, 1, 8, MPI_COMM_WORLD);
    MPI_Send(numbers, 5, triple, 1, 9, MPI_COMM_WORLD);
    MPI_Send(numbers, 1, triple, 1, 9, MPI_COMM_WORLD);
    return;
  }
  MPI_Request requests[2];
  MPI_Status* volatile ignored = MPI_STATUSES_IGNORE;
  MPI_Irecv(numbers, 2, MPI_INT, 0, 8, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(numbers + 2, 4, triple, 0, 9, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, ignored);  // wait
}

ROUTINE truncate_with_wildcards(void) {
  MPI_Request request;
  if (rank == 0) MPI_Send(numbers, 1 << 16, MPI_INT, 1, 5, MPI_COMM_WORLD);
  if (rank == 0) return;
  MPI_Irecv(numbers, 16, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// The call that fails is one that frees what it makes.
ROUTINE leak_communicators(void) {
  for (MPI_Comm kept, brief; rank == 1;) {
    MPI_Comm_split(MPI_COMM_SELF, 0, 0, &brief);
    MPI_Comm_free(&brief);
    MPI_Comm_dup(MPI_COMM_SELF, &kept);  // leak
  }
}

ROUTINE leak_windows(void) {
  for (MPI_Win window; rank == 1;)
    MPI_Win_create(numbers, 64, 1, MPI_INFO_NULL, MPI_COMM_SELF, &window);  // windows
}

ROUTINE leak_files(void) {
  const int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY;
  for (MPI_File file; rank == 1;) {
    const int error = MPI_File_open(MPI_COMM_SELF, argument, mode, MPI_INFO_NULL, &file);  // files
    if (error != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it is meant to leak
ROUTINE leak_requests(void) {
  for (MPI_Request request; rank == 1;)
    MPI_Irecv(numbers, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);  // requests
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

ROUTINE leak_datatypes(void) {
  for (MPI_Datatype type; rank == 1;) {
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);  // datatypes
  }
}

ROUTINE hold_communicators_then_err(void) {
  MPI_Comm held;
  for (int i = 0; i < 600; ++i) MPI_Comm_dup(MPI_COMM_SELF, &held);
  send_to_no_rank();
}

static int handled;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
static void count_error(MPI_Comm* comm, int* code, ...) {
  (void)comm, (void)code;
  ++handled;
}

static int has_handler(MPI_Comm comm, MPI_Errhandler expected) {
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(comm, &handler);
  const int is_same = handler == expected;
  MPI_Errhandler_free(&handler);
  return is_same;
}

ROUTINE handle_errors(void) {
  MPI_Comm copy;
  MPI_Errhandler own;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  CHECK(has_handler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL) && has_handler(copy, MPI_ERRORS_ARE_FATAL));
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  CHECK(MPI_Send(numbers, 1, MPI_INT, 41, 0, copy) != MPI_SUCCESS);
  MPI_Comm_create_errhandler(count_error, &own);
  MPI_Comm_set_errhandler(copy, own);
  MPI_Send(numbers, 1, MPI_INT, 41, 0, copy);
  CHECK(handled == 1 && has_handler(copy, own));
  fputs("ERROR: this one was expected\n", stderr);
}

ROUTINE abort_on_returned_error(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (rank == 1 && MPI_Send(numbers, -3, MPI_INT, 0, 0, MPI_COMM_WORLD) != MPI_SUCCESS)  // returned
    MPI_Abort(MPI_COMM_WORLD, 2);
}

// ---- Giving up

static void complain(FILE* stream) { fprintf(stream, "ERROR: cannot open the table %s\n", "steam.dat"); }

ROUTINE abort_with_reason(void) {
  if (rank != 1) return;
  complain(stderr);
  MPI_Abort(MPI_COMM_WORLD, 4);  // abort
}

// Open MPI and UCX then print a backtrace.
ROUTINE raise_abort_with_reason(void) {
  if (rank != 1) return;
  complain(stderr);
  abort();
}

// Open MPI never flushes it.
ROUTINE abort_with_reason_in_buffer(void) {
  static char buffer[BUFSIZ];
  if (rank != 1) return;
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  puts("reading the tables");
  complain(stdout);
  MPI_Abort(MPI_COMM_WORLD, 4);
}

ROUTINE exit_with_reason(void) {
  if (rank != 1) return;
  errno = ENOENT;
  perror("steam.dat");
  exit(4);
}

ROUTINE leave_at_once_with_reason(void) {
  if (rank != 1) return;
  complain(stderr);
  _exit(4);
}

ROUTINE finalize_with_reason(void) {
  if (rank != 1) return;
  complain(stdout);
  MPI_Finalize();
  exit(4);
}

ROUTINE finalize_after_remark(void) {
  if (rank != 1) return;
  puts("my part has 0 cells");
  MPI_Finalize();
  exit(0);
}

// Rank 0 says why, and rank 1 is the first to exit.
ROUTINE give_up_together(void) {
  int process = getpid();
  MPI_Bcast(&process, 1, MPI_INT, 1, MPI_COMM_WORLD);
  if (rank == 0) complain(stdout);
  MPI_Finalize();
  while (rank == 0 && kill(process, 0) == 0) usleep(10000);
  exit(4);
}

ROUTINE abort_after_old_complaint(void) {
  if (rank == 1) complain(stderr);
  for (int step = 0; step < 20; ++step) MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) MPI_Abort(MPI_COMM_WORLD, 4);
}

// ---- Memory

static int* volatile grid;

ROUTINE use_failed_allocation(void) {
  if (rank != 1) return;
  grid = malloc((size_t)16 << 30);
  grid[1000] = 1;  // allocation
}

ROUTINE use_null_pointer(void) {
  if (rank == 1) grid[1] = 1;
}

ROUTINE outlive_failed_allocation(void) {
  grid = malloc((size_t)16 << 30);
  CHECK(grid == NULL && errno == ENOMEM);
}

// The argument is the simulator's prefix and the code that every call gives from then on, as after a kernel's
// fault.
ROUTINE send_after_kernel_fault(void) {
  char name[32];
  snprintf(name, sizeof name, "%.*sSimFailFrom", (int)strcspn(argument, ":"), argument);
  use_memory("device");
  void* buffer = allocate(4096);
  if (rank == 0) MPI_Recv(numbers, 1024, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 0) return;
  ((void (*)(const char*, uint64_t, int))driver_function(name))(
      "*", 1, (int)strtol(strchr(argument, ':') + 1, NULL, 0));
  MPI_Send(buffer, 1024, MPI_INT, 0, 0, MPI_COMM_WORLD);  // after fault
}

#define WAY(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} ways[] = {WAY(send_to_no_rank),
            WAY(make_bad_type),
            WAY(truncate_in_receive),
            WAY(truncate_in_wait),
            WAY(truncate_with_wildcards),
            WAY(leak_communicators),
            WAY(leak_windows),
            WAY(leak_files),
            WAY(leak_requests),
            WAY(leak_datatypes),
            WAY(hold_communicators_then_err),
            WAY(handle_errors),
            WAY(abort_on_returned_error),
            WAY(abort_with_reason),
            WAY(raise_abort_with_reason),
            WAY(abort_with_reason_in_buffer),
            WAY(exit_with_reason),
            WAY(leave_at_once_with_reason),
            WAY(finalize_with_reason),
            WAY(finalize_after_remark),
            WAY(give_up_together),
            WAY(abort_after_old_complaint),
            WAY(use_failed_allocation),
            WAY(use_null_pointer),
            WAY(outlive_failed_allocation),
            WAY(send_after_kernel_fault)};

int main(int argc, char** argv) {
  CHECK(argc > 1);
  argument = argv[2];
  size_t way = 0;
  while (strcmp(ways[way].name, argv[1]) != 0) CHECK(++way < sizeof ways / sizeof *ways);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  ways[way].run();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  puts("PASSED");
  return 0;
}
