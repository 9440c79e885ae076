// Thousands of small requests at once. They share host memory, and are looked up only as they end.
#include <array>
#include <cstring>
#include <vector>

#include "mpi/behaviour/cost.hpp"
#include "mpi/behaviour/errors.hpp"
#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

class ManyRequests : public testing::Test {
 protected:
  static constexpr int count = 1500;

  void* cell(int position) const { return static_cast<double*>(in.data()) + position; }

  MPI_Request post(int position, int tag, bool persistent = false) const {
    MPI_Request request = MPI_REQUEST_NULL;
    (persistent ? MPI_Recv_init : MPI_Irecv)(cell(position), 1, MPI_DOUBLE, 0, tag, self, &request);
    if (persistent) MPI_Start(&request);
    return request;
  }

  std::vector<MPI_Request> post_all(bool persistent = false) const {
    std::vector<MPI_Request> requests(count);
    for (int i = 0; i < count; ++i) requests[i] = post(i, 0, persistent);
    return requests;
  }

  void send(double value, int tag = 0) const { MPI_Send(&value, 1, MPI_DOUBLE, 0, tag, self); }

  double value_at(int position) const {
    double value = 0;
    std::memcpy(&value, in.image().data() + in.origin() + position * sizeof value, sizeof value);
    return value;
  }

  const Communicator self = Communicator::duplicate(MPI_COMM_SELF);
  const Buffer in{Memory::device, (count + 2) * sizeof(double)};
};

// Each gives the position of the one request that has ended.
int by_waitany(std::vector<MPI_Request>& all) {
  int index = -1;
  MPI_Waitany(static_cast<int>(all.size()), all.data(), &index, MPI_STATUS_IGNORE);
  return index;
}

int by_testany(std::vector<MPI_Request>& all) {
  int index = -1;
  for (int done = 0; done == 0;)
    MPI_Testany(static_cast<int>(all.size()), all.data(), &index, &done, MPI_STATUS_IGNORE);
  return index;
}

int by_waitsome(std::vector<MPI_Request>& all) {
  std::vector<int> indices(all.size());
  int ended = 0;
  MPI_Waitsome(static_cast<int>(all.size()), all.data(), &ended, indices.data(), MPI_STATUSES_IGNORE);
  return ended == 1 ? indices.front() : -1;
}

TEST_F(ManyRequests, EachIsDeliveredByTheCallThatReportsIt) {
  constexpr std::array ways{by_waitany, by_testany, by_waitsome};
  constexpr int one_by_one = 60;
  for (const bool persistent : {false, true}) {
    const double base = persistent ? 0.5 : 0.25;
    std::vector<MPI_Request> requests = post_all(persistent);
    for (int i = 0; i < count; ++i) {
      send(base + i);
      if (i >= one_by_one) continue;
      EXPECT_EQ(ways.at(i % ways.size())(requests), i);
      EXPECT_EQ(value_at(i), base + i);
    }
    for (int done = 0; done == 0;) MPI_Testall(count, requests.data(), &done, MPI_STATUSES_IGNORE);
    for (const int i : {one_by_one, count / 2, count - 1}) EXPECT_EQ(value_at(i), base + i);
    for (int i = 0; persistent && i < count; ++i) MPI_Request_free(&requests[i]);
  }
}

// MPI may give the new receive the handle of one that this very call has ended.
TEST_F(ManyRequests, AnErrorHandlerMayPostAnotherDuringTheWait) {
  std::vector<MPI_Request> requests = post_all();
  std::vector<MPI_Request> later;
  send(1);
  MPI_Send(std::array<double, 2>{}.data(), 2, MPI_DOUBLE, 0, 0, self);
  {
    const auto post_more = [&] {
      while (later.size() < 2) later.push_back(post(count + static_cast<int>(later.size()), 1));
    };
    const ErrorRecorder on_self(self, post_more);
    const ErrorRecorder on_world(MPI_COMM_WORLD, post_more);
    by_waitsome(requests);
    // Open MPI 4 misses the truncation of a message to oneself.
    post_more();
  }
  EXPECT_EQ(value_at(0), 1);
  for (MPI_Request request : later) send(7, 1), wait_for(request);
  EXPECT_EQ(value_at(count), 7);
  for (int i = 2; i < count; ++i) send(i);
  MPI_Waitall(count - 2, &requests[2], MPI_STATUSES_IGNORE);
}

TEST_F(ManyRequests, TakeFarLessThanAPageEach) {
  NEEDS_SIMULATOR();
  std::vector<MPI_Request> requests;
  EXPECT_LT(cost_of([&] { requests = post_all(); }).pinnings, count / 4);
  for (int i = 0; i < count; ++i) send(i);
  MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
}

TEST_F(ManyRequests, ShareAFewQueues) {
  NEEDS_SIMULATOR();
  const std::uint64_t before = driver::counters().live_streams;
  std::vector<MPI_Request> requests = post_all();
  for (int i = 0; i < count; ++i) MPI_Isend(cell(count), 1, MPI_DOUBLE, 0, 0, self, &requests.emplace_back());
  MPI_Waitall(2 * count, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT_LE(driver::counters().live_streams, before + 8);
}

TEST_F(ManyRequests, ThatWereFreedInAnyOrderArriveInTheirs) {
  SKIP_UNLESS(library() != Library::intel_mpi || driver::wanted(),
              "without the guard, Intel MPI does not deliver these messages to their own rank");
  std::vector<MPI_Request> requests = post_all();
  for (int i = 0; i < count; ++i) MPI_Request_free(&requests[(i * 7 + count / 2) % count]);
  for (int i = 0; i < count; ++i) {
    send(i + 0.5);
    if (i % 100 > 3 && i != count - 1) continue;
    MPI_Barrier(self);
    EXPECT_EQ(value_at(i), i + 0.5);
    const int earlier = i / 2;
    EXPECT_EQ(value_at(earlier), earlier + 0.5);
  }
}

// Open MPI writes all of a large message, past the end of a receive that is too short for it.
TEST_F(ManyRequests, AfterAnOverrunEachHasItsDataOrAnError) {
  NEEDS_GPU();
  constexpr int too_short = count - 300;
  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  const ErrorRecorder on_comm(comm);
  const ErrorRecorder on_world;
  std::vector<MPI_Request> requests(count);
  for (int i = 0; rank() == 0 && i < count; ++i) {
    if (i == too_short) {
      MPI_Irecv(cell(i), 1, MPI_DOUBLE, 1, 0, comm, &requests[i]);
    } else {
      requests[i] = post(i, 0);
      send(i);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == 1) MPI_Send(Bytes(9000).data(), 9000, MPI_BYTE, 0, 0, comm);
  if (rank() != 0) return;
  const ErrorRecorder on_self(self);
  wait_for(requests[too_short]);
  for (int i = 0; i < count; ++i) {
    if (i == too_short || MPI_Wait(&requests[i], MPI_STATUS_IGNORE) != MPI_SUCCESS) continue;
    EXPECT_EQ(value_at(i), i);
  }
}

}  // namespace
}  // namespace mpimedic::test
