! Integer arrays in device memory, by way of support/buffers.h.
module device_arrays
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: length, start_gpu, blank, pattern, new_array, expect

  integer, parameter :: length = 1024
  integer, parameter :: blank(length) = -1
  integer(c_size_t), parameter :: array_bytes = c_sizeof(blank)

  interface
    subroutine use_memory(kind) bind(c)
      import
      character(kind=c_char), intent(in) :: kind(*)
    end subroutine

    type(c_ptr) function allocate_buffer(bytes) bind(c, name='allocate')
      import
      integer(c_size_t), value :: bytes
    end function

    subroutine write_buffer(buffer, values, bytes) bind(c)
      import
      type(c_ptr), value :: buffer
      integer(c_int), intent(in) :: values(*)
      integer(c_size_t), value :: bytes
    end subroutine

    subroutine read_buffer(values, buffer, bytes) bind(c)
      import
      integer(c_int), intent(out) :: values(*)
      type(c_ptr), value :: buffer
      integer(c_size_t), value :: bytes
    end subroutine
  end interface

contains

  subroutine start_gpu()
    call use_memory('device' // c_null_char)
  end subroutine

  function pattern(rank)
    integer, intent(in) :: rank
    integer :: pattern(length), i
    pattern = [((rank + 1) * 10000 + i, i = 1, length)]
  end function

  ! Contiguous, so that the compiler never copies the array to pass it.
  function new_array(values) result(array)
    integer, intent(in) :: values(length)
    integer, pointer, contiguous :: array(:)
    type(c_ptr) :: buffer
    buffer = allocate_buffer(array_bytes)
    call write_buffer(buffer, values, array_bytes)
    call c_f_pointer(buffer, array, [length])
  end function

  ! The array must be blank, but for every `stride`th element up to `last`, which must be as in `values`.
  subroutine expect(what, array, values, last, stride)
    character(*), intent(in) :: what
    integer, pointer, contiguous, intent(in) :: array(:)
    integer, intent(in) :: values(length), last, stride
    integer :: actual(length), expected(length)
    expected = blank
    expected(:last:stride) = values(:last:stride)
    call read_buffer(actual, c_loc(array), array_bytes)
    if (all(actual == expected)) return
    write (error_unit, *) 'FAILED: ', what, ' at element', findloc(actual == expected, .false.)
    stop 1
  end subroutine

end module
