// A session allows threads although the world does not. One thread uses each, with host buffers.
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>

#include "check.h"

#ifdef MPI_SESSION_NULL

static atomic_int finished;

static void exchange(MPI_Comm comm, int round) {
  enum { most = 64 };
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const int peer = size - 1 - rank;
  const int count = 1 + round % most;
  int received[most];
  MPI_Request requests[most];
  for (int i = 0; i < count; ++i) MPI_Irecv(&received[i], 1, MPI_INT, peer, 0, comm, &requests[i]);
  for (int i = 0; i < count; ++i) MPI_Send(&i, 1, MPI_INT, peer, 0, comm);
  MPI_Status statuses[most];
  MPI_Waitall(count, requests, statuses);
  for (int i = 0; i < count; ++i) CHECK(received[i] == i);
}

static void* use_session(void* comm) {
  for (unsigned short round = 0; !finished; ++round) exchange(*(MPI_Comm*)comm, round);
  return NULL;
}

int main(void) {
  MPI_Info info;
  MPI_Session session;
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
  MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Info_free(&info);
  int level = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
  MPI_Group group;
  MPI_Comm own;
  MPI_Group_from_session_pset(session, "mpi://SELF", &group);
  MPI_Comm_create_from_group(group, "own", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own);

  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, use_session, &own) == 0);
  for (int round = 0; round < 15000; ++round) exchange(MPI_COMM_WORLD, round);
  finished = 1;
  CHECK(pthread_join(thread, NULL) == 0);

  MPI_Comm_free(&own);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  MPI_Finalize();
  return passed();
}

#else

int main(void) { FAIL("MPI %d.%d has no sessions", MPI_VERSION, MPI_SUBVERSION); }

#endif
