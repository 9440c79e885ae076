// Prints what Tpetra itself makes of the environment.
#include <mpi.h>
#include <unistd.h>

#include <Tpetra_Details_Behavior.hpp>
#include <cstdio>
#include <cstring>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int names = 0;
  for (char** entry = environ; *entry != nullptr; ++entry) names += std::strncmp(*entry, "TPETRA_", 7) == 0;
  std::printf("aware=%d names=%d\n", Tpetra::Details::Behavior::assumeMpiIsCudaAware(), names);
  MPI_Finalize();
}
