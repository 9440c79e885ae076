// What the guard costs, for two ranks under `mpimedic run`:   guard_cost PATH_OF_SIMULATED_DRIVER
// That is the driver of MPIMEDIC_TEST_VENDOR. It is loaded by its path, half-way, so that the MPI cannot load
// it earlier.
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <vector>

#include "mpi/support/driver.hpp"
#include "mpi/support/unguarded.hpp"

namespace {

namespace driver = mpimedic::test::driver;

int rank = 0;
int peer() { return 1 - rank; }

struct Calls {
  decltype(&MPI_Send) send = MPI_Send;
  decltype(&MPI_Recv) receive = MPI_Recv;
  decltype(&MPI_Isend) post_send = MPI_Isend;
  decltype(&MPI_Irecv) post_receive = MPI_Irecv;
  decltype(&MPI_Waitall) wait_for_all = MPI_Waitall;
  decltype(&MPI_Sendrecv) exchange = MPI_Sendrecv;
  decltype(&MPI_Allreduce) reduce = MPI_Allreduce;
  decltype(&MPI_Allgather) gather = MPI_Allgather;
};

Calls unguarded_calls() {
  const auto find = []<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(mpimedic::test::unguarded_function(name));
  };
  Calls calls;
  find(calls.send, "MPI_Send");
  find(calls.receive, "MPI_Recv");
  find(calls.post_send, "MPI_Isend");
  find(calls.post_receive, "MPI_Irecv");
  find(calls.wait_for_all, "MPI_Waitall");
  find(calls.exchange, "MPI_Sendrecv");
  find(calls.reduce, "MPI_Allreduce");
  find(calls.gather, "MPI_Allgather");
  return calls;
}

// One step of a pattern of calls, over a few doubles.
using Step = void (*)(const Calls& calls, double* values);

void ping_pong_of(MPI_Datatype type, const Calls& calls, double* values) {
  if (rank == 0) calls.send(values, 1, type, 1, 0, MPI_COMM_WORLD);
  calls.receive(values, 1, type, peer(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) calls.send(values, 1, type, 0, 0, MPI_COMM_WORLD);
}

void ping_pong(const Calls& calls, double* values) { ping_pong_of(MPI_DOUBLE, calls, values); }

MPI_Datatype two_floats_apart = MPI_DATATYPE_NULL;

void strided_ping_pong(const Calls& calls, double* values) { ping_pong_of(two_floats_apart, calls, values); }

void post_and_wait(const Calls& calls, double* values) {
  std::array<MPI_Request, 2> requests{};
  calls.post_receive(values + 1, 1, MPI_DOUBLE, peer(), 0, MPI_COMM_WORLD, &requests[0]);
  calls.post_send(values, 1, MPI_DOUBLE, peer(), 0, MPI_COMM_WORLD, &requests[1]);
  calls.wait_for_all(2, requests.data(), MPI_STATUSES_IGNORE);
}

void exchange(const Calls& calls, double* values) {
  calls.exchange(values, 1, MPI_DOUBLE, peer(), 0, values + 1, 1, MPI_DOUBLE, peer(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

void reduce(const Calls& calls, double* values) {
  calls.reduce(values, values + 1, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

void gather(const Calls& calls, double* values) {
  calls.gather(values, 1, MPI_DOUBLE, values + 1, 1, MPI_DOUBLE, MPI_COMM_WORLD);
}

double seconds_for(Step step, const Calls& calls, double* values) {
  constexpr int steps = 1000;
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int i = 0; i < steps; ++i) step(calls, values);
  return (MPI_Wtime() - start) / steps;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Guarded and unguarded rounds take turns, so that both meet the same noise.
void compare(Step step, double* values) {
  const Calls guarded;
  const Calls unguarded = unguarded_calls();
  std::vector<double> ratios;
  std::vector<double> times;
  for (int round = 0; round < 201; ++round) {
    const double before = seconds_for(step, round % 2 == 0 ? guarded : unguarded, values);
    const double after = seconds_for(step, round % 2 == 0 ? unguarded : guarded, values);
    ratios.push_back(round % 2 == 0 ? before / after : after / before);
    times.push_back(round % 2 == 0 ? after : before);
  }
  if (rank == 0) std::printf("  %.3f x %4.0f ns", median(ratios), median(times) * 1e9);
}

void host_messages(const char* name, double* values) {
  if (rank == 0) std::printf("%-36s", name);
  for (const Step step : {ping_pong, post_and_wait, exchange, reduce, gather, strided_ping_pong})
    compare(step, values);
  if (rank == 0) std::puts("");
}

void* on_device(std::size_t bytes) {
  return driver::runtime().allocate(mpimedic::test::Memory::device, bytes);
}

void strided_face() {
  constexpr int edge = 192;
  constexpr std::size_t cube_bytes = sizeof(double) * edge * edge * edge;
  void* out = on_device(cube_bytes);
  void* in = on_device(cube_bytes);
  MPI_Datatype face = MPI_DATATYPE_NULL;
  MPI_Type_vector(edge * edge, 1, edge, MPI_DOUBLE, &face);
  MPI_Type_commit(&face);
  driver::Counters before{};
  for (int round = 0; round < 2; ++round) {
    before = driver::counters();
    MPI_Sendrecv(out, 1, face, peer(), 0, in, 1, face, peer(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  const driver::Counters after = driver::counters();
  MPI_Type_free(&face);
  const double face_bytes = sizeof(double) * edge * edge;
  if (rank != 0) return;
  std::printf(
      "strided face of 192^3, sent and received: %lu driver calls (%lu copies, %lu waits), %.2f + %.2f faces "
      "moved\n",
      after.calls - before.calls, after.copies - before.copies, after.waits - before.waits,
      static_cast<double>(after.bytes_to_host - before.bytes_to_host) / face_bytes,
      static_cast<double>(after.bytes_to_device - before.bytes_to_device) / face_bytes);
}

double resident_mib() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / (1 << 20);
}

// Each round sends four messages: nonblocking with a new datatype, persistent, freed, and blocking.
void exchange_rounds(int rounds, void* out, void* in) {
  for (int round = 0; round < rounds; ++round) {
    const int count = 1 + round % 2000;
    std::array<MPI_Request, 2> requests{};
    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(1 + round % 16, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Irecv(in, 1, strided, peer(), 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, 1, strided, peer(), 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Type_free(&strided);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);

    MPI_Recv_init(in, count, MPI_INT, peer(), 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(out, count, MPI_INT, peer(), 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Startall(2, requests.data());
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    for (MPI_Request& request : requests) MPI_Request_free(&request);

    MPI_Issend(out, count, MPI_INT, peer(), 2, MPI_COMM_WORLD, &requests[0]);
    MPI_Request_free(&requests[0]);
    MPI_Recv(in, count, MPI_INT, peer(), 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    MPI_Sendrecv(out, count, MPI_INT, peer(), 3, in, count, MPI_INT, peer(), 3, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
}

void memory_over_time() {
  void* out = on_device(8000);
  void* in = on_device(8000);
  exchange_rounds(10'000, out, in);
  const double warm = resident_mib();
  exchange_rounds(250'000, out, in);
  if (rank == 0)
    std::printf("resident memory after a million staged messages: %.3f x %.1f MiB\n", resident_mib() / warm,
                warm);
}

// Each rank by itself, with 8-byte receives that all have one tag.
class PendingReceives {
 public:
  PendingReceives(void* buffer, int count) : requests_(count) {
    for (int i = 0; i < count; ++i)
      MPI_Irecv(static_cast<double*>(buffer) + i, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests_[i]);
  }

  double seconds_by_waitany() {
    send_all();
    const double start = MPI_Wtime();
    const int count = static_cast<int>(requests_.size());
    for (int left = count, index = 0; left > 0; --left)
      MPI_Waitany(count, requests_.data(), &index, MPI_STATUS_IGNORE);
    return MPI_Wtime() - start;
  }

  double seconds_if_freed() {
    const double start = MPI_Wtime();
    for (MPI_Request& request : requests_) MPI_Request_free(&request);
    send_all();
    return MPI_Wtime() - start;
  }

 private:
  void send_all() const {
    const double one = 1;
    for (std::size_t i = 0; i < requests_.size(); ++i) MPI_Send(&one, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF);
  }

  std::vector<MPI_Request> requests_;
};

// MPI keeps the memory of the host's requests for the GPU's, so what those add is the guard's.
void many_requests(double* on_host) {
  constexpr int count = 8000;
  void* on_gpu = on_device(count * sizeof(double));
  const double host_seconds = PendingReceives(on_host, count).seconds_by_waitany();
  const double before = resident_mib();
  PendingReceives pending(on_gpu, count);
  const double bytes = (resident_mib() - before) * (1 << 20) / count;
  const double waitany = pending.seconds_by_waitany() / host_seconds;
  const double few_freed = PendingReceives(on_gpu, count / 10).seconds_if_freed();
  const double freed = PendingReceives(on_gpu, count).seconds_if_freed() / few_freed;
  if (rank == 0)
    std::printf(
        "%d pending receives: %.0f more bytes each than on the host, MPI_Waitany %.2f x; freed, %.1f x a "
        "tenth as many\n",
        count, bytes, waitany, freed);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc != 2 || size != 2 || unguarded_calls().send == dlsym(RTLD_DEFAULT, "MPI_Send")) {
    std::fputs("usage: mpimedic run -- mpiexec -n 2 guard_cost PATH_OF_SIMULATED_DRIVER\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  // A smaller block may be one that a thread of MPI has freed, outside the main heap.
  std::vector<double> small(512);
  std::vector<double> large(8 << 20);
  if (rank == 0)
    std::printf("%-36s%17s%17s%17s%17s%17s%17s\n", "8 bytes on the host", "Send, Recv", "Isend, Waitall",
                "Sendrecv", "Allreduce", "Allgather", "strided");
  MPI_Type_vector(2, 1, 2, MPI_FLOAT, &two_floats_apart);
  MPI_Type_commit(&two_floats_apart);
  host_messages("no GPU runtime", large.data());

  dlopen("libresolv.so.2", RTLD_LAZY);
  host_messages("a library loaded late", large.data());

  dlopen(argv[1], RTLD_LAZY);
  host_messages("runtime loaded, heap", small.data());
  driver::start();
  host_messages("runtime in use, heap", small.data());
  host_messages("runtime in use, large array", large.data());
  MPI_Type_free(&two_floats_apart);
  if (driver::simulated()) strided_face();
  if (driver::simulated()) many_requests(large.data());
  if (driver::simulated()) memory_over_time();
  MPI_Finalize();
}
