# Live diagnosis: programs that crash or hang in known ways, and healthy ones that look as if they did.
add_mpi_program(crash SOURCES crash.c LIBRARIES program_support Threads::Threads)
add_mpi_program(hang SOURCES hang.c LIBRARIES program_support Threads::Threads)
# Some distributions probe each page of a large frame, and then its size does not show.
set_source_files_properties(crash.c PROPERTIES COMPILE_OPTIONS "-g;-UNDEBUG;-fno-stack-clash-protection")
set_source_files_properties(hang.c PROPERTIES COMPILE_OPTIONS -g)

add_program_test(crashes MPIS ${MPIMEDIC_MPIS} COMMAND test-crashes)
add_program_test(hangs MPIS ${MPIMEDIC_MPIS} COMMAND test-hangs)
foreach(kinds crash-kinds hang-kinds)
  add_program_test(${kinds} MPIS mpich4 COMMAND test-${kinds})
  add_program_test(${kinds} FULL MPIS ompi4 ompi5 mpich5 mpich5-abi impi COMMAND test-${kinds})
endforeach()

function(add_trouble_test mpi compiler)
  if(NOT mpi IN_LIST MPIMEDIC_MPIS)
    return()
  endif()
  set(program ${PROJECT_BINARY_DIR}/mpi/${mpi}/trouble)
  add_custom_command(OUTPUT ${program} DEPENDS trouble.f90 VERBATIM
    COMMAND ${compiler} -g -O0 -w -fstack-arrays -fno-stack-clash-protection ${CMAKE_CURRENT_SOURCE_DIR}/trouble.f90 -o ${program})
  add_custom_target(trouble.${mpi} ALL DEPENDS ${program})
  add_program_test(fortran-trouble MPIS ${mpi} COMMAND test-fortran)
endfunction()
add_trouble_test(ompi4 mpif90.openmpi)
add_trouble_test(mpich4 mpif90.mpich)
