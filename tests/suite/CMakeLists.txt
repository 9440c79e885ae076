include(../programs/support/ProgramTests.cmake)
find_program(MPIMEDIC_PYTHON python3 REQUIRED)
set(python ${MPIMEDIC_PYTHON} -B)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(old_tpetra old_tpetra.c)

set(quick_mpis ompi4 mpich4)
set(other_mpis ompi5 mpich5 impi)
add_program_test(suite.command COMMAND ${python} ${here}/command_test.py)
add_program_test(suite.sample MPIS ${quick_mpis} COMMAND ${python} ${here}/sample_test.py EachKind)
add_program_test(suite.sample FULL MPIS ${other_mpis} COMMAND ${python} ${here}/sample_test.py EachKind)
add_program_test(suite.slow FULL MPIS ${quick_mpis} ${other_mpis}
  COMMAND ${python} ${here}/sample_test.py Hang Repeats)
add_program_test(suite.tpetra FULL MPIS ompi4 NEEDS /usr/include/trilinos/Tpetra_Details_Behavior.hpp
  COMMAND ${python} ${here}/tpetra_test.py)
add_program_test(suite.page FULL NEEDS /usr/bin/chromium COMMAND ${python} ${here}/page_test.py)
