// late_error before|after: gives up outside MPI, before MPI_Init or after MPI_Finalize.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  const int uses_mpi = argc > 1 && strcmp(argv[1], "after") == 0;
  if (uses_mpi) MPI_Init(&argc, &argv);
  fputs("ERROR: no such potential\n", stderr);
  if (uses_mpi) MPI_Finalize();
  return 3;
}
