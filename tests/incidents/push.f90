! A correct program with an automatic array of 32 MiB. With -fstack-arrays gfortran puts it on the stack, as Intel's
! compiler does by default.
program plasma
  implicit none
  include 'mpif.h'
  integer :: rank, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call push_particles(4 * 1024 * 1024)
  call MPI_Finalize(error)

contains

  subroutine push_particles(particles)
    integer, intent(in) :: particles
    double precision :: charge(particles)
    charge = 1
    if (rank == 0) print '(a, i0, a)', 'pushed ', nint(sum(charge)), ' particles'
  end subroutine
end program
