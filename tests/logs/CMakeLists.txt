# `mpimedic explain` on job logs: recorded ones, composed ones, and with the label `full` fresh ones.
find_program(MPIMEDIC_PYTHON python3 REQUIRED)
find_program(MPIMEDIC_GFORTRAN gfortran)

set(python ${MPIMEDIC_PYTHON} -B)
set(check ${python} ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:mpimedic>)
file(GLOB casebooks CONFIGURE_DEPENDS recorded/*.txt composed/*.txt)
add_test(NAME logs.casebooks COMMAND ${check} --cover ${PROJECT_SOURCE_DIR}/rules ${casebooks})
set_tests_properties(logs.casebooks PROPERTIES LABELS logs)

add_test(NAME logs.help_topics COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/help_topics.py $<TARGET_FILE:mpimedic>)
set_tests_properties(logs.help_topics PROPERTIES LABELS "logs;full" SKIP_RETURN_CODE 77)

if(NOT MPIMEDIC_GFORTRAN)
  message(STATUS "Left out: provoking failures needs gfortran")
  return()
endif()

set(programs ${CMAKE_CURRENT_BINARY_DIR}/bin)
add_mpi_program(faults SOURCES provoke/faults.c LIBRARIES program_support)

# Without a run path it cannot find its library.
add_library(faults_solver SHARED provoke/needs_library.c)
add_executable(faults_without_library provoke/needs_library.c)
target_link_libraries(faults_without_library PRIVATE -Wl,--no-as-needed faults_solver)
set_target_properties(faults_without_library PROPERTIES SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY ${programs})

file(MAKE_DIRECTORY ${programs})
add_custom_command(OUTPUT ${programs}/fortran_faults DEPENDS provoke/faults.f90 VERBATIM
  COMMAND ${MPIMEDIC_GFORTRAN} -g -fcheck=bounds -fstack-arrays ${CMAKE_CURRENT_SOURCE_DIR}/provoke/faults.f90
          -o ${programs}/fortran_faults)
add_custom_target(fortran_faults_program ALL DEPENDS ${programs}/fortran_faults)

foreach(mpi ompi4 ompi5 mpich4 mpich5 impi)
  if(mpi IN_LIST MPIMEDIC_MPIS)
    set(fresh ${CMAKE_CURRENT_BINARY_DIR}/${mpi}.txt)
    add_mpi_test(logs.record ${mpi}
                 COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/record.py ${PROJECT_BINARY_DIR} ${fresh})
    add_test(NAME ${mpi}.logs.fresh COMMAND ${check} ${fresh})
    set_tests_properties(${mpi}.logs.record PROPERTIES FIXTURES_SETUP ${mpi}.logs)
    set_tests_properties(${mpi}.logs.fresh PROPERTIES FIXTURES_REQUIRED ${mpi}.logs)
    set_property(TEST ${mpi}.logs.record ${mpi}.logs.fresh APPEND PROPERTY LABELS logs full)
  endif()
endforeach()
