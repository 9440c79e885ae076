! Passes device arrays to MPI through the binding that -DBINDING_mpif, _mpi or _mpi_f08 names.
#ifdef BINDING_mpi_f08
#define HANDLE(name) type(name)
#else
#define HANDLE(name) integer
#endif

program exchange
  use device_arrays
#if defined(BINDING_mpi_f08)
  use mpi_f08
#elif defined(BINDING_mpi)
  use mpi
#endif
  implicit none
#ifdef BINDING_mpif
  include 'mpif.h'
#endif

  integer, parameter :: sent = 1000
  integer, pointer, contiguous :: mine(:)
  integer :: rank, ranks, left, right, error

  call start_gpu()
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  mine => new_array(pattern(rank))

  call blocking()
  call nonblocking()
  call in_place()
  call derived_type()
#ifdef ARRAY_SECTIONS
  call array_section()
#endif
  call expect('the send buffer', mine, pattern(rank), length, 1)

  call MPI_Finalize(error)
  print '(a)', 'PASSED'

contains

  subroutine blocking()
    integer, pointer, contiguous :: received(:)
    received => new_array(blank)
    if (rank == 0) call MPI_Send(mine, sent, MPI_INTEGER, right, 0, MPI_COMM_WORLD, error)
    call MPI_Recv(received, length, MPI_INTEGER, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    if (rank /= 0) call MPI_Send(mine, sent, MPI_INTEGER, right, 0, MPI_COMM_WORLD, error)
    call expect('MPI_Recv', received, pattern(left), sent, 1)
  end subroutine

  ! Bindings turn Fortran handles into C's in one way for a single request, and in another for an array.
  subroutine nonblocking()
    integer, pointer, contiguous :: from_left(:), from_right(:)
    HANDLE(MPI_Request) :: single, others(3)
    from_left => new_array(blank)
    from_right => new_array(blank)
    call MPI_Irecv(from_left, length, MPI_INTEGER, left, 1, MPI_COMM_WORLD, single, error)
    call MPI_Irecv(from_right, length, MPI_INTEGER, right, 2, MPI_COMM_WORLD, others(1), error)
    call MPI_Isend(mine, sent, MPI_INTEGER, right, 1, MPI_COMM_WORLD, others(2), error)
    call MPI_Isend(mine, sent, MPI_INTEGER, left, 2, MPI_COMM_WORLD, others(3), error)
    call MPI_Wait(single, MPI_STATUS_IGNORE, error)
    call expect('MPI_Wait', from_left, pattern(left), sent, 1)
    call MPI_Waitall(3, others, MPI_STATUSES_IGNORE, error)
    call expect('MPI_Waitall', from_right, pattern(right), sent, 1)
  end subroutine

  subroutine in_place()
    integer, pointer, contiguous :: total(:)
    integer :: values(length), peer
    values = pattern(rank)
    values(sent + 1:) = blank(sent + 1:)
    total => new_array(values)
    call MPI_Allreduce(MPI_IN_PLACE, total, sent, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    values = 0
    do peer = 0, ranks - 1
      values = values + pattern(peer)
    end do
    call expect('MPI_IN_PLACE', total, values, sent, 1)
  end subroutine

  subroutine derived_type()
    integer, pointer, contiguous :: received(:)
    HANDLE(MPI_Datatype) :: every_fourth
    received => new_array(blank)
    call MPI_Type_vector(sent / 4, 1, 4, MPI_INTEGER, every_fourth, error)
    call MPI_Type_commit(every_fourth, error)
    call MPI_Sendrecv(mine, 1, every_fourth, right, 3, received, 1, every_fourth, left, 3, MPI_COMM_WORLD, &
                      MPI_STATUS_IGNORE, error)
    call MPI_Type_free(every_fourth, error)
    call expect('a derived type', received, pattern(left), sent, 4)
  end subroutine

#ifdef ARRAY_SECTIONS
  ! The binding makes a derived type of the section, and frees it while the request is live.
  subroutine array_section()
    integer, pointer, contiguous, asynchronous :: received(:)
    type(MPI_Request) :: request
    received => new_array(blank)
    call MPI_Irecv(received(:sent:2), sent / 2, MPI_INTEGER, left, 4, MPI_COMM_WORLD, request)
    call MPI_Send(mine(:sent:2), sent / 2, MPI_INTEGER, right, 4, MPI_COMM_WORLD)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call expect('an array section', received, pattern(left), sent, 2)
  end subroutine
#endif

end program
