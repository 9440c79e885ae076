// Is laid out as Open MPI 6's libmpi is: it has the MPI calls, and the rest is in another library.
int ompi_mpi_init(void);

int PMPI_Init(void) { return ompi_mpi_init(); }
int PMPI_Comm_rank(void) { return 0; }
