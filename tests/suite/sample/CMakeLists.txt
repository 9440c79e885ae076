# A user's project, with a test of each kind. It knows nothing of mpimedic.
cmake_minimum_required(VERSION 3.22)
project(sample C)
include(CTest)

set(MPI_LINK_FLAGS "" CACHE STRING "For an MPI that has no compiler wrapper")
if(NOT MPI_LINK_FLAGS)
  find_package(MPI REQUIRED)
  set(MPI_LINK_FLAGS MPI::MPI_C)
endif()

set(support ${CMAKE_CURRENT_SOURCE_DIR}/../../programs/support)
add_executable(halo halo.c ${support}/buffers.c)
target_include_directories(halo PRIVATE ${support})
target_compile_definitions(halo PRIVATE _GNU_SOURCE)
target_compile_options(halo PRIVATE -g)
target_link_libraries(halo PRIVATE ${MPI_LINK_FLAGS} ${CMAKE_DL_LIBS})

set(job ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:halo>)
add_test(NAME obeys_switch COMMAND ${job} obedient)
add_test(NAME leaks_managed COMMAND ${job} leaky)
add_test(NAME falls_back_to_cpu COMMAND ${job} cpu)
add_test(NAME cpu_only COMMAND ${job} cpu)
add_test(NAME serial_gpu COMMAND halo serial)
add_test(NAME through_shell COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/compare_output.sh ${job} obedient)
add_test(NAME through_cmake
  COMMAND ${CMAKE_COMMAND} "-DJOB=${job};obedient" -P ${CMAKE_CURRENT_SOURCE_DIR}/CompareOutput.cmake)
add_test(NAME own_switch COMMAND ${job} obedient)
add_test(NAME own_bug COMMAND ${job} buggy)
add_test(NAME deadlocks COMMAND ${job} stuck)

set_tests_properties(obeys_switch leaks_managed falls_back_to_cpu serial_gpu through_shell through_cmake
  PROPERTIES LABELS GPU)
set_tests_properties(cpu_only PROPERTIES PASS_REGULAR_EXPRESSION "^halo is right\n$")
set_tests_properties(own_switch PROPERTIES ENVIRONMENT TPETRA_ASSUME_GPU_AWARE_MPI=0)
set_tests_properties(deadlocks PROPERTIES TIMEOUT 10 LABELS slow)
