// careless MEMORY WAY: two ranks make a mistake that MPI lets pass, or come close to it. A comment names each
// line that a finding must point to.
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#include "buffers.h"

#define WORLD MPI_COMM_WORLD
enum { length = buffer_length };

static int rank, peer;
static int *out, *in;
static MPI_Request requests[2];

static void change(int* buffer) {
  static int changes;
  const Values values = pattern(++changes);
  write_buffer(buffer, &values, sizeof values);
}

static void receive(void) { MPI_Recv(in, length, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE); }
static void wait_for(int count) {
  MPI_Status statuses[2];
  MPI_Waitall(count, requests, statuses);
}

static void change_early(void) {
  MPI_Isend(out, length, MPI_INT, peer, 0, WORLD, requests);  // change_early
  if (rank == 1) change(out);
  receive();
  wait_for(1);
}

static void change_started(void) {
  MPI_Send_init(out, length, MPI_INT, peer, 0, WORLD, requests);  // change_started
  MPI_Start(requests);
  change(out);
  receive();
  wait_for(1);
  MPI_Request_free(requests);
}

static void receive_twice(void) {
  MPI_Irecv(in, 8, MPI_INT, peer, 0, WORLD, &requests[0]);
  MPI_Irecv(in + 7, 8, MPI_INT, peer, 0, WORLD, &requests[1]);  // receive_twice
  for (int i = 0; i < 2; ++i) MPI_Send(out, 8, MPI_INT, peer, 0, WORLD);
  wait_for(2);
}

static MPI_Datatype every_other(void) {
  MPI_Datatype type;
  MPI_Type_vector(length / 2, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

static void use_rightly(void) {
  // Interleaved, and with a change only in the holes of what is sent.
  MPI_Datatype type = every_other();
  for (int i = 0; i < 2; ++i) MPI_Irecv(in + i, 1, type, peer, 0, WORLD, &requests[i]);
  for (int i = 0; i < 2; ++i) MPI_Send(out, 1, type, peer, 0, WORLD);
  wait_for(2);
  MPI_Isend(out, 1, type, peer, 0, WORLD, requests);
  MPI_Type_free(&type);
  write_buffer(out + 1, &(int){-7}, sizeof(int));
  receive();
  wait_for(1);

  // Small sends share a handle, and these are completed in the other order.
  for (int i = 0; i < 2; ++i) MPI_Isend(out + i, 1, MPI_INT, peer, 0, WORLD, &requests[i]);
  for (int i = 0; i < 2; ++i) receive();
  for (int i = 1; i >= 0; --i) {
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    write_buffer(out + i, &peer, sizeof peer);
  }

  MPI_Send_init(out, length, MPI_INT, peer, 0, WORLD, requests);
  for (int round = 0; round < 3; ++round) {
    change(out);
    MPI_Start(requests);
    receive();
    for (int index = 0, has_ended = 0; !has_ended;)
      MPI_Testany(1, requests, &index, &has_ended, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(requests);

  MPI_Isend(out, length, MPI_INT, peer, 0, WORLD, requests);
  receive();
  for (int has_ended = 0; !has_ended;) MPI_Request_get_status(requests[0], &has_ended, MPI_STATUS_IGNORE);
  change(out);
  wait_for(1);
}

static void* start_writing(int* buffer) {
  void* stream = NULL;
  void* pinned = NULL;
  DRIVER(cuStreamCreate, (void**, unsigned), &stream, 1);
  DRIVER(cuMemHostAlloc, (void**, size_t, unsigned), &pinned, sizeof(Values), 0);
  *(Values*)pinned = pattern(77);
  DRIVER(cuMemcpyAsync, (void*, const void*, size_t, void*), buffer, pinned, sizeof(Values), stream);
  return stream;
}

static void reduce_early(void) {
  start_writing(out);
  MPI_Allreduce(out, in, length, MPI_INT, MPI_SUM, WORLD);  // reduce_early
}

static void send_pinned_early(void) {
  void* stream = NULL;
  void* pinned = NULL;
  DRIVER(cuStreamCreate, (void**, unsigned), &stream, 1);
  // So much that the simulator gives it a mapping of its own, as a driver does for any size.
  DRIVER(cuMemHostAlloc, (void**, size_t, unsigned), &pinned, (size_t)40 << 20, 0);
  *(Values*)pinned = blank();
  DRIVER(cuMemcpyAsync, (void*, const void*, size_t, void*), pinned, out, sizeof(Values), stream);
  MPI_Allreduce(pinned, in, length, MPI_INT, MPI_SUM, WORLD);  // send_pinned_early
}

// Its sends complete at once, and so share their handle with the other thread's.
static void* send_often(void* tag) {
  for (int step = 0, sent = 0, received = 0; step < 3000; sent = ++step) {
    MPI_Request request;
    MPI_Isend(&sent, 1, MPI_INT, rank, *(int*)tag, WORLD, &request);
    MPI_Recv(&received, 1, MPI_INT, rank, *(int*)tag, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  return NULL;
}

static void send_from_threads(void) {
  pthread_t other;
  CHECK(pthread_create(&other, NULL, send_often, &(int){1}) == 0);
  send_often(&(int){2});
  CHECK(pthread_join(other, NULL) == 0);
}

static void write_beside(void) {
  void* stream = start_writing(new_buffer(blank()));
  MPI_Allreduce(out, in, length, MPI_INT, MPI_SUM, WORLD);
  DRIVER(cuStreamSynchronize, (void*), stream);
}

// Rank 0 only repeats itself, and so has nothing to tell.
static void other_operation(void) {
  for (int step = 0; step < 100; ++step) {
    MPI_Op op = step == 70 && rank == 1 ? MPI_MAX : MPI_SUM;
    MPI_Allreduce(out, in, 1, MPI_INT, op, WORLD);  // other_operation
  }
}

static void other_root(void) {
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Bcast(out, 1, MPI_INT, rank, copy);  // other_root
}

static void other_type(void) {
  MPI_Bcast(out, 4, rank == 0 ? MPI_INT : MPI_FLOAT, 0, WORLD);  // other_type
}

static void other_call(void) {
  (rank == 0 ? MPI_Scan : MPI_Exscan)(out, in, 1, MPI_INT, MPI_SUM, WORLD);  // other_call
}

static void agree(void) {
  MPI_Datatype type = every_other();
  MPI_Comm half;
  MPI_Comm_split(WORLD, rank, 0, &half);
  for (int step = 0; step < 20; ++step) {
    MPI_Bcast(out, rank == 0 ? 1 : length / 2, rank == 0 ? type : MPI_INT, step % 2, WORLD);
    MPI_Bcast(out, rank == 0 ? 4 : 1, rank == 0 ? MPI_BYTE : MPI_INT, 0, WORLD);
    MPI_Gatherv(out, 1 + rank, MPI_INT, in, (int[]){1, 2}, (int[]){0, 1}, MPI_INT, 0, WORLD);
    MPI_Gather(rank == 0 ? MPI_IN_PLACE : out, step * rank, MPI_INT, in, step * (1 - rank), MPI_INT, 0,
               WORLD);
    MPI_Allreduce(out, in, 1 + rank, MPI_INT, rank == 0 ? MPI_SUM : MPI_MAX, half);
  }
}

int main(int argc, char** argv) {
#define WAY(name) \
  { #name, name }
  static const struct {
    const char* name;
    void (*run)(void);
  } ways[] = {WAY(change_early),     WAY(change_started), WAY(receive_twice),   WAY(use_rightly),
              WAY(reduce_early),     WAY(write_beside),   WAY(other_operation), WAY(other_root),
              WAY(other_type),       WAY(other_call),     WAY(agree),           WAY(send_pinned_early),
              WAY(send_from_threads)};
  CHECK(argc == 3);
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank);
  peer = 1 - rank;
  use_memory(argv[1]);
  out = new_buffer(pattern(0));
  in = new_buffer(blank());
  for (size_t i = 0; i < sizeof ways / sizeof *ways; ++i) {
    if (strcmp(argv[2], ways[i].name) == 0) ways[i].run();
  }
  MPI_Finalize();
  return passed();
}
