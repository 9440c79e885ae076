// hang WAY [FILE]: after some healthy traffic, the ranks wait in that way. They say READY and their process
// id first. Those that are only late go on once FILE exists. A comment names each line that a diagnosis must
// point to.
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

#include "check.h"

#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Barrier_init MPIX_Barrier_init
#endif

enum { large = 4 << 20 };

static int rank, size;
static char message[large];
static const char* release;

static int after(int other) { return (other + 1) % size; }
static int before(int other) { return (other + size - 1) % size; }

static void receive(int source, int tag, MPI_Comm comm) {
  MPI_Recv(message, 1, MPI_BYTE, source, tag, comm, MPI_STATUS_IGNORE);  // receive
}

static void send(int bytes, int dest, int tag) {
  MPI_Send(message, bytes, MPI_BYTE, dest, tag, MPI_COMM_WORLD);  // send
}

static void barrier(void) {
  MPI_Barrier(MPI_COMM_WORLD);  // barrier
}

static void all_receive(void) { receive(after(rank), 7, MPI_COMM_WORLD); }
static void all_send(void) { send(large, after(rank), 7); }
static void receive_from_anyone(void) { receive(MPI_ANY_SOURCE, 8, MPI_COMM_WORLD); }

static void wrong_tag(void) {
  send(1, after(rank), 3);
  receive(before(rank), 4, MPI_COMM_WORLD);
}

static void wait_for_requests(void) {
  MPI_Request requests[3];
  MPI_Irecv(&message[0], 1, MPI_BYTE, before(rank), 7, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&message[1], 1, MPI_BYTE, after(rank), 7, MPI_COMM_WORLD, &requests[1]);
  MPI_Recv_init(&message[2], 1, MPI_BYTE, before(rank), 7, MPI_COMM_WORLD, &requests[2]);
  MPI_Start(&requests[2]);
  MPI_Status statuses[3];
  MPI_Waitall(3, requests, statuses);  // waitall
}

static void skip_barrier(void) {
  if (rank == 0) {
    receive(1, 7, MPI_COMM_WORLD);
  } else {
    barrier();
  }
}

static void finalize_early(void) {
  if (rank == 0) receive(1, 7, MPI_COMM_WORLD);
}

// Ranks 0 and 1 count backwards there, and the others are no part of it.
static void in_split_communicator(void) {
  MPI_Comm pair;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2, -rank, &pair);
  if (rank < 2) receive(rank, 7, pair);
  pause();
}

static void never_arrive(void) {
  while (rank == 1) pause();
  barrier();
}

static void poll_for_ever(void) {
  for (int found = 0; !found;) MPI_Iprobe(after(rank), 7, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void keep_busy(void) {
  for (;;) barrier();
}

static int is_released(void) { return access(release, F_OK) == 0; }

static void be_late(void) {
  while (!is_released()) usleep(10000);
}

static void arrive_late(void) {
  if (rank == 1) be_late();
  barrier();
}

static void all_compute(void) { be_late(); }

static void compute(void) {
  for (volatile int step = 0; step < 100000; ++step) continue;
}

static int probe(int tag) {
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  return found;
}

static void probe_between_steps(void) {
  for (; !is_released(); probe(9)) compute();
}

static void test_between_steps(void) {
  MPI_Request stop;
  MPI_Irecv(message, 1, MPI_BYTE, before(rank), 9, MPI_COMM_WORLD, &stop);
  for (int done = 0; rank == 1 && !is_released(); compute()) {
    for (int burst = 0; burst < 10; ++burst) MPI_Test(&stop, &done, MPI_STATUS_IGNORE);
  }
  barrier();
  send(1, after(rank), 9);
  MPI_Wait(&stop, MPI_STATUS_IGNORE);
}

// As a rank does whose work is on a GPU.
static void probe_between_naps(void) {
  for (; !is_released(); probe(9)) usleep(1000);
}

static _Atomic int has_computed;

static int compute_until_released(void* unused) {
  (void)unused;
  while (!is_released()) compute();
  return has_computed = 1;
}

static void probe_beside_a_worker(void) {
  thrd_t thread;
  if (rank == 1) {
    CHECK(thrd_create(&thread, compute_until_released, NULL) == thrd_success);
    while (!has_computed) probe(9);
    CHECK(thrd_join(thread, NULL) == thrd_success);
  }
  barrier();
}

static void wait_for_worker(int worker) {
  if (rank != worker) {
    receive(worker, 7, MPI_COMM_WORLD);
    return;
  }
  for (; !is_released(); MPI_Barrier(MPI_COMM_SELF)) usleep(10000);
  send(1, after(rank), 7);
}

// Rank 1 saves its results, and the others wait.
static void write_results(void) {
  char name[4096];
  snprintf(name, sizeof name, "%s.results", release);
  for (; rank == 1 && !is_released(); usleep(20000)) {
    FILE* results = fopen(name, "w");
    CHECK(results != NULL && fwrite(message, 1, large, results) == large && unlink(name) == 0 &&
          fclose(results) == 0);
  }
  barrier();
}

// Side by side, their waiting ranks look like all_receive.
static void first_works(void) { wait_for_worker(0); }
static void second_works(void) { wait_for_worker(1); }

// Ranks 0 and 1 wait for rank 2, with handles that were those of receives from each other.
static void reuse_a_handle(void) {
  MPI_Request request;
  for (int round = 0; rank < 2 && round < 2; ++round) {
    MPI_Recv_init(&message[1], 1, MPI_BYTE, 1 - rank, 5, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
    send(1, 1 - rank, 5);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
  }
  MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank == 2) be_late();
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
}

static int send_late(void* unused) {
  (void)unused;
  be_late();
  send(1, before(rank), 7);
  return 0;
}

// It looks like all_receive.
static void threads_will_send(void) {
  thrd_t thread;
  CHECK(thrd_create(&thread, send_late, NULL) == thrd_success);
  all_receive();
  CHECK(thrd_join(thread, NULL) == thrd_success);
}

static int send_while_finalizing(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)state;
  send_late(value);
  return MPI_SUCCESS;
}

// It looks like finalize_early.
static void callback_will_send(void) {
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_while_finalizing, &key, NULL);
  if (rank == 1) MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  finalize_early();
}

static MPI_File open_file(void) {
  char name[4096];
  snprintf(name, sizeof name, "%s.data", release);
  MPI_File file;
  CHECK(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file) ==
        MPI_SUCCESS);
  return file;
}

static void resize(MPI_File file) {
  MPI_File_set_size(file, 512);  // resize
}

static void resize_alone(int lonely) {
  MPI_File file = open_file();
  resize(file);
  if (rank == lonely) resize(file);
  barrier();
}

// The first rank leads the call in all MPIs.
static void first_resizes(void) { resize_alone(0); }
static void second_resizes(void) { resize_alone(1); }

static void resize_late(void) {
  MPI_File file = open_file();
  MPI_File_close(&file);
  file = open_file();
  if (rank == 1) be_late();
  resize(file);
  MPI_File_close(&file);
}

static void fence_alone(void) {
  MPI_Win window;
  void* memory = NULL;
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  if (rank == 1) MPI_Win_fence(0, window);
  barrier();
}

static void freeze(void) {
  if (rank == 1) raise(SIGSTOP);
  barrier();
}

// Rank 1 joins the cycle late, and rank 2 works on.
static void deadlock_beside_work(void) {
  if (rank == 1) sleep(5);
  if (rank < 2) receive(1 - rank, 7, MPI_COMM_WORLD);
  for (;; MPI_Barrier(MPI_COMM_SELF)) usleep(10000);
}

static jmp_buf* recovery;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the type
static void leave_the_call(MPI_Comm* comm, int* error, ...) {
  (void)comm, (void)error;
  int in_main_thread = 0;
  MPI_Is_thread_main(&in_main_thread);
  // This unwinds the stack, as an exception does.
  if (!in_main_thread) pthread_exit(NULL);
  longjmp(*recovery, 1);
}

static void* receive_wrongly(void* unused) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(leave_the_call, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  jmp_buf here;
  recovery = &here;
  if (setjmp(here) == 0) MPI_Recv(message, -1, MPI_BYTE, after(rank), 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  recovery = NULL;
  return unused;
}

// In these two a receive took no message and never returned. Counted, it would make each later one seem to
// wait for a message that has not been sent.
static void jump_out_of_a_call(void) {
  receive_wrongly(NULL);
  all_receive();
}

static void unwind_out_of_a_call(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, receive_wrongly, NULL) == 0 && pthread_join(thread, NULL) == 0);
  all_receive();
}

#define WAY(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*go)(void);
} ways[] = {WAY(all_receive),
            WAY(all_send),
            WAY(receive_from_anyone),
            WAY(wrong_tag),
            WAY(wait_for_requests),
            WAY(skip_barrier),
            WAY(finalize_early),
            WAY(in_split_communicator),
            WAY(never_arrive),
            WAY(poll_for_ever),
            WAY(keep_busy),
            WAY(arrive_late),
            WAY(all_compute),
            WAY(threads_will_send),
            WAY(callback_will_send),
            WAY(jump_out_of_a_call),
            WAY(unwind_out_of_a_call),
            WAY(probe_between_steps),
            WAY(test_between_steps),
            WAY(probe_between_naps),
            WAY(probe_beside_a_worker),
            WAY(write_results),
            WAY(first_works),
            WAY(second_works),
            WAY(first_resizes),
            WAY(second_resizes),
            WAY(resize_late),
            WAY(fence_alone),
            WAY(freeze),
            WAY(deadlock_beside_work),
            WAY(reuse_a_handle)};

int main(int argc, char** argv) {
  CHECK(argc > 1);
  release = argv[2];
  size_t way = 0;
  while (strcmp(ways[way].name, argv[1]) != 0) CHECK(++way < sizeof ways / sizeof *ways);
  int provided = 0;
  const int level = ways[way].go == unwind_out_of_a_call || ways[way].go == probe_beside_a_worker
                        ? MPI_THREAD_SERIALIZED
                        : MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, ways[way].go == threads_will_send ? MPI_THREAD_MULTIPLE : level, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int round = 0; round < 3; ++round) {
    MPI_Sendrecv_replace(message, 1, MPI_BYTE, before(rank), 7, after(rank), 7, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(message, 1, MPI_BYTE, after(rank), 7, before(rank), 7, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  printf("READY %d.\n", getpid());
  fflush(stdout);
  ways[way].go();
  MPI_Finalize();
  puts("PASSED");
  // The process ends with its last thread, so the guard must have none left.
  if (ways[way].go == all_compute) pthread_exit(NULL);
  return 0;
}
