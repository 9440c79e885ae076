# The program behind scripts/bench-gpu.
include_directories(${PROJECT_SOURCE_DIR})
add_mpi_program(gpu_exchange SOURCES exchange.cpp LIBRARIES ${CMAKE_DL_LIBS})
set_source_files_properties(exchange.cpp PROPERTIES COMPILE_OPTIONS -O1)

# The test needs it for one MPI; the others are built on demand.
add_custom_target(bench_gpu)
add_dependencies(bench_gpu mpimedic guard cuda_sim)
foreach(mpi IN LISTS MPIMEDIC_MPIS)
  add_dependencies(bench_gpu gpu_exchange.${mpi})
  set_target_properties(gpu_exchange.${mpi} gpu_exchange.${MPIMEDIC_HEADERS_OF_${mpi}}.objects
                        PROPERTIES EXCLUDE_FROM_ALL ON)
endforeach()

if("mpich4" IN_LIST MPIMEDIC_MPIS)
  set_target_properties(gpu_exchange.mpich4 PROPERTIES EXCLUDE_FROM_ALL OFF)
  add_library(lossy_mpi MODULE lossy_mpi.c)
  target_link_libraries(lossy_mpi PRIVATE mpi::mpich4)
  add_mpi_test(bench_gpu mpich4 COMMAND ${MPIMEDIC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/bench_test.py
               ${PROJECT_BINARY_DIR} $<TARGET_FILE:lossy_mpi>)
endif()
