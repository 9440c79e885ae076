// Open MPI 6 keeps its objects and its start-up in libopen_mpi. See split_mpi.c.
char ompi_mpi_comm_world[512];

int ompi_mpi_init(void) { return 0; }
