// Has the public names of both families and no MPI behind them, as stub libraries and shims do.
char ompi_mpi_comm_world[512];

int MPIR_Dup_fn(void) { return 0; }
int MPI_Init(void) { return 0; }
int PMPI_Init(void) { return 0; }
