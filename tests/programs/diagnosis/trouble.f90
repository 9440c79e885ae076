! trouble WAY: Fortran's runtime installs a handler of its own, and its MPI calls go through bindings.
program trouble
  implicit none
  include 'mpif.h'
  character(len=16) :: way
  integer :: rank, number, error

  call get_command_argument(1, way)
  if (way == 'early') call smooth(4 * 1024 * 1024)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (way == 'overflow') call smooth(4 * 1024 * 1024)
  print *, 'READY'
  flush(6)
  call MPI_Recv(number, 1, MPI_INTEGER, 1 - rank, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)  ! receive
  call MPI_Finalize(error)

contains

  subroutine smooth(cells)
    integer, intent(in) :: cells
    double precision :: field(cells)
    field = 1
    print *, sum(field)
  end subroutine
end program
