! gives_up WAY: rank 1 meets a fatal MPI error, or gives up.
program gives_up
  use mpi
  implicit none
  character(32) :: way
  integer :: rank, error, copy, numbers(8)
  real(8), allocatable :: grid(:)

  call get_command_argument(1, way)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  if (rank == 1) then
    select case (way)
    case ('send_to_no_rank')
      call MPI_Send(numbers, 8, MPI_INTEGER, 41, 6, MPI_COMM_WORLD, error) ! no rank
    case ('leak_communicators')
      do
        call MPI_Comm_dup(MPI_COMM_SELF, copy, error) ! leak
      end do
    case ('error_stop')
      error stop 'cannot open the table steam.dat'
    case ('print_and_stop')
      print *, 'ERROR: cannot open the table steam.dat'
      stop
    case ('print_and_abort')
      print *, 'ERROR: cannot open the table steam.dat'
      call MPI_Abort(MPI_COMM_WORLD, 4, error)
    case ('allocate')
      allocate (grid(2_8**31))
      grid(1) = 0
    end select
  end if
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
