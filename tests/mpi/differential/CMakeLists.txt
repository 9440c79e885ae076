add_guard_test_program(differential OWN_MAIN ON_MVAPICH SOURCES
  collective_call.cpp
  main.cpp
  payload.cpp
  step.cpp
  ../rma_io/file.cpp
  ../rma_io/flags.cpp
  ../rma_io/remote_access.cpp
  ../rma_io/window.cpp
  # One file per family of operations: see step.hpp.
  collectives.cpp
  files.cpp
  large_data.cpp
  local.cpp
  message_streams.cpp
  neighbourhoods.cpp
  one_sided.cpp
  partitioned.cpp
  point_to_point.cpp
  reductions.cpp
  send_receive.cpp)

set(compare ${CMAKE_CURRENT_SOURCE_DIR}/compare ${PROJECT_BINARY_DIR})
foreach(mpi IN LISTS MPIMEDIC_MPIS MPIMEDIC_MVAPICH)
  add_mpi_test(differential.2 ${mpi} COMMAND ${compare} 2 guarded guarded-direct guarded-staged mixed)
endforeach()
foreach(mpi IN LISTS MPIMEDIC_MPIS)
  add_mpi_test(differential.3 ${mpi} COMMAND ${compare} 3 guarded mixed mixed-direct)
  add_mpi_test(differential.variants.3 ${mpi} COMMAND ${compare} 3 guarded-direct guarded-staged guarded-no-ipc)
  add_mpi_test(differential.routes.3 ${mpi} COMMAND env MPIMEDIC_TEST_FAMILY=large_data MPIMEDIC_TEST_STEPS=1-40
               ${compare} 3 guarded guarded-direct guarded-no-ipc mixed guarded-killed)
  set_property(TEST ${mpi}.differential.variants.3 APPEND PROPERTY LABELS full)
endforeach()
thin_out_in_ci(differential.routes.3)
only_on_one_mpi_in_ci(differential.3)

add_vendor_tests(differential.2 IN_CI COMMAND ${compare} 2 guarded guarded-direct
                 SIMULATORS amd-5 amd-7 amd-no-sdma amd-readable intel-opaque intel-readable all-vendors)
add_vendor_tests(differential.3 COMMAND ${compare} 3 guarded-staged mixed-direct)
add_vendor_tests(differential.routes.3 SIMULATORS intel-high all-vendors
                 COMMAND env MPIMEDIC_TEST_FAMILY=large_data MPIMEDIC_TEST_STEPS=1-40
                 ${compare} 3 guarded guarded-direct guarded-no-ipc guarded-killed)
