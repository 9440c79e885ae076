// MPI_Request_get_status_any, _some and _all, over three receives that complete from the last to the first.
// The data must be there as soon as a query reports a receive, before any wait.
#include "find.h"
#include "found_names.h"

enum { receives = 3 };

// The tag is the index of the receive. No rank sends before all have finished with the last query.
static void send_to_receive(Ring ring, int tag) {
  MPI_Barrier(ring.comm);
  MPI_Send(new_buffer(pattern(ring.rank + tag)), message_length, MPI_INT, ring.right, tag, ring.comm);
}

static void await_any(MPI_Request* requests, int expected_index) {
  int (*any)(int, MPI_Request*, int*, int*, MPI_Status*) = find("MPI_Request_get_status_any");
  int index = -1;
  MPI_Status status;
  for (int done = 0; !done;) any(receives, requests, &index, &done, &status);
  CHECK(index == expected_index && status.MPI_TAG == expected_index);
}

static void await_last_two(Ring ring, MPI_Request* requests) {
  int (*some)(int, MPI_Request*, int*, int*, MPI_Status*) = find("MPI_Request_get_status_some");
  int count = 0;
  int indices[receives];
  MPI_Status statuses[receives];
  while (count < 2) {
    // MPICH 5's query makes no progress while it has a complete request to report.
    int found = 0;
    MPI_Iprobe(ring.left, receives, ring.comm, &found, MPI_STATUS_IGNORE);
    some(receives, requests, &count, indices, statuses);
  }
  CHECK(count == 2 && indices[0] * indices[1] == 1 * 2);
  CHECK(statuses[0].MPI_TAG == indices[0] && statuses[1].MPI_TAG == indices[1]);
}

static int all_complete(MPI_Request* requests, MPI_Status* statuses) {
  int (*all)(int, MPI_Request*, int*, MPI_Status*) = find("MPI_Request_get_status_all");
  int done = -1;
  all(receives, requests, &done, statuses);
  return done;
}

void check_status_queries(Ring ring) {
  int* received[receives];
  MPI_Request requests[receives];
  MPI_Status statuses[receives];
  for (int tag = 0; tag < receives; ++tag) {
    received[tag] = new_buffer(blank());
    MPI_Irecv(received[tag], buffer_length, MPI_INT, ring.left, tag, ring.comm, &requests[tag]);
  }

  send_to_receive(ring, 2);
  await_any(requests, 2);
  expect_buffer("MPI_Request_get_status_any", received[2], message_from(ring.left + 2));

  send_to_receive(ring, 1);
  await_last_two(ring, requests);
  expect_buffer("MPI_Request_get_status_some", received[1], message_from(ring.left + 1));
  CHECK(!all_complete(requests, statuses));

  send_to_receive(ring, 0);
  while (!all_complete(requests, statuses)) continue;
  expect_buffer("MPI_Request_get_status_all", received[0], message_from(ring.left));
  for (int tag = 0; tag < receives; ++tag) {
    CHECK(statuses[tag].MPI_TAG == tag && requests[tag] != MPI_REQUEST_NULL);
  }
  MPI_Waitall(receives, requests, statuses);
}
