add_guard_test_program(differential OWN_MAIN SOURCES
  collective_call.cpp
  main.cpp
  payload.cpp
  step.cpp
  ../rma_io/file.cpp
  ../rma_io/remote_access.cpp
  ../rma_io/window.cpp
  # One file per family of operations: see step.hpp.
  collectives.cpp
  files.cpp
  local.cpp
  neighbourhoods.cpp
  one_sided.cpp
  partitioned.cpp
  point_to_point.cpp
  reductions.cpp
  send_receive.cpp)

foreach(mpi IN LISTS MPIMEDIC_MPIS)
  foreach(ranks 2 3)
    add_mpi_test(differential.${ranks} ${mpi}
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare ${PROJECT_BINARY_DIR} ${ranks} guarded mixed)
  endforeach()
endforeach()
