# The guard is built without mpi.h and any GPU's headers. These tests hold its own declarations against the real ones.
add_mpi_program(abi_check ON_MVAPICH SOURCES abi_check.cpp LIBRARIES abi)

add_executable(prototype_test prototype_test.cpp)
target_link_libraries(prototype_test PRIVATE call_table GTest::gtest_main)

foreach(mpi IN LISTS MPIMEDIC_MPIS MPIMEDIC_MVAPICH)
  add_mpi_test(abi ${mpi} COMMAND $<TARGET_FILE:abi_check.${mpi}>)
  if(NOT mpi STREQUAL MPIMEDIC_HEADERS_OF_${mpi})
    continue()
  endif()
  add_custom_command(OUTPUT ${mpi}.i COMMAND_EXPAND_LISTS VERBATIM COMMAND ${CMAKE_C_COMPILER} -E -P
    "-I$<JOIN:$<TARGET_PROPERTY:mpi::${mpi},INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
    "-D$<JOIN:$<TARGET_PROPERTY:mpi::${mpi},INTERFACE_COMPILE_DEFINITIONS>,;-D>"
    -include mpi.h -x c /dev/null -o ${mpi}.i)
  target_sources(prototype_test PRIVATE ${mpi}.i)
  add_test(NAME ${mpi}.prototypes COMMAND prototype_test)
  set_tests_properties(${mpi}.prototypes PROPERTIES ENVIRONMENT PREPROCESSED_MPI_H=${mpi}.i)
endforeach()
label_mpi_tests("full;mvapich" mvapich prototypes)

if(TARGET cuda_h_check)
  target_sources(cuda_h_check PRIVATE cuda_api_check.cpp)
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  include(../programs/support/ProgramTests.cmake)
  include(../runtimes/GpuRuntimes.cmake)
  find_program(MPIMEDIC_PYTHON python3 REQUIRED)
  set(vendor_test ${MPIMEDIC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/vendor_test.py ${CMAKE_CXX_COMPILER})
  foreach(name IN LISTS gpu_runtimes_in_ci)
    add_program_test(gpu_headers.${name} NEEDS ${${name}_include}/hsa
                     COMMAND ${vendor_test} ${${name}_include} ${${name}_lib})
  endforeach()
  add_program_test(gpu_headers.newest FULL NEEDS ${newest-headers_include}/hsa
                   COMMAND ${vendor_test} ${newest-headers_include})
  if(EXISTS ${debian_include}/hsa)
    # Only so that lint knows how to compile them.
    add_library(gpu_header_checks OBJECT EXCLUDE_FROM_ALL gpu_api_check.cpp gpu_sim_check.cpp)
    target_compile_options(gpu_header_checks PRIVATE -idirafter${debian_include} -idirafter${debian_include}/level_zero)
  endif()
endif()

add_executable(coverage_page coverage_page.cpp)
target_link_libraries(coverage_page PRIVATE call_table)
add_test(NAME docs.coverage_page_is_current
  COMMAND sh -c "\"$0\" | diff - \"$1\"" $<TARGET_FILE:coverage_page> ${PROJECT_SOURCE_DIR}/docs/coverage.md)
