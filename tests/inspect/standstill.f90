! Rank 1 never leaves a loop, and the others wait for it.
program standstill
  use mpi
  implicit none
  character(len=16) :: name
  integer :: rank, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  write(name, '(a, i0)') 'pid.', rank
  open(10, file=name)
  write(10, *) getpid()
  close(10)
  if (rank == 1) call relax(1d0)
  call MPI_Barrier(MPI_COMM_WORLD, error)  ! barrier
  call MPI_Finalize(error)
end program

subroutine relax(start)
  double precision, intent(in) :: start
  double precision, volatile :: change
  change = start
  do while (change > 0); end do  ! relax
end subroutine
