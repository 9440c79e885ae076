! Failures that the Fortran run-time library reports: fortran_faults SCENARIO [FILE].
program fortran_faults
  implicit none
  character(256) :: scenario, file
  real, allocatable :: field(:)
  integer :: unit

  call get_command_argument(1, scenario)
  call get_command_argument(2, file)
  allocate (field(1000000), source=1.0)
  select case (scenario)
  case ('output')
    open (newunit=unit, file=file, form='unformatted')
    write (unit) field
    close (unit)
  case ('input')
    open (newunit=unit, file=file, status='old')
  case ('bounds')
    field(size(field) + command_argument_count()) = 0
  case ('allocate')
    deallocate (field)
    allocate (field(2_8**50))
  case ('deep-stack')
    call smooth(16*size(field))
  end select
contains
  subroutine smooth(n)
    integer, intent(in) :: n
    real :: work(n)
    work(n:1:-1) = 1
    print *, sum(work)
  end subroutine
end program
