// rank MEMORY: rank 0 sends 1000 ints to rank 1, in host, device or managed memory, and rank 1 checks them.
// "context" is host memory in a program that has a CUDA context, and "brief" in one that has it only late and
// briefly; "hang" never ends; in "signalled" rank 1 dies of a signal that no library catches.
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <numeric>
#include <string_view>

extern "C" {
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxSetCurrent(void* context);
int cuCtxSynchronize();
int cuMemAlloc_v2(void** memory, std::size_t bytes);
int cuMemAllocManaged(void** memory, std::size_t bytes, unsigned flags);
int cuMemcpy(void* to, const void* from, std::size_t bytes);
}

namespace {

constexpr int count = 1000;
using Numbers = std::array<int, count>;

void start_gpu() {
  void* context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
}

void use_gpu_briefly() {
  for (int call = 0; call < 10'000; ++call) MPI_Barrier(MPI_COMM_SELF);
  start_gpu();
  for (int call = 0; call < 61; ++call) MPI_Barrier(MPI_COMM_SELF);
  cuCtxSetCurrent(nullptr);
  cuDevicePrimaryCtxRelease_v2(0);
}

void copy(void* to, const void* from) {
  if (to == from) return;
  cuMemcpy(to, from, sizeof(Numbers));
  cuCtxSynchronize();
}

void exchange(int rank, std::string_view memory) {
  Numbers expected{};
  std::iota(expected.begin(), expected.end(), 1);
  Numbers host = rank == 0 ? expected : Numbers{};
  void* buffer = host.data();
  if (memory != "host") start_gpu();
  if (memory == "device") cuMemAlloc_v2(&buffer, sizeof host);
  if (memory == "managed") cuMemAllocManaged(&buffer, sizeof host, 1);

  if (rank == 0) {
    copy(buffer, host.data());
    dprintf(STDOUT_FILENO, "sending at rank.cpp:%d\n", __LINE__ + 1);
    MPI_Send(buffer, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else if (rank == 1) {
    MPI_Recv(buffer, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    copy(host.data(), buffer);
    dprintf(STDOUT_FILENO, host == expected ? "received OK\n" : "received WRONG\n");
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::string_view memory = argc > 1 ? argv[1] : "host";
  if (memory == "hang") {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    // Longer than any test waits. Open MPI 5 sometimes leaves a rank behind after Ctrl-C.
    alarm(180);
    while (true) pause();
  }
  if (memory == "signalled") {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) raise(SIGVTALRM);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (memory == "brief") use_gpu_briefly();
  exchange(rank, memory == "brief" ? "host" : memory);
  MPI_Finalize();
}
