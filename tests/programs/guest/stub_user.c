// Checks that arguments reach the stub MPI, and that its results come back.
#include "buffers.h"
#include "check.h"
#include "stub_mpi.h"

int main(int argc, char** argv) {
  const int* mine = new_buffer(pattern(0));
  int* sum = new_buffer(blank());
  CHECK(MPI_Init(&argc, &argv) == 0);
  CHECK(MPI_Allreduce(mine, sum, message_length, stub_int, stub_sum, stub_world) == 0);
  expect_buffer("MPI_Allreduce", sum, message_from(0));
  CHECK(MPI_Finalize() == 0);
  CHECK(MPI_Allreduce(mine, sum, message_length, stub_int, stub_sum, stub_world) == stub_error);
  return passed();
}
