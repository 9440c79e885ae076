# A new test program needs a folder, and in it:
#
#   add_guard_test_program(NAME [OWN_MAIN] [ON_MVAPICH] SOURCES ...)
#       GoogleTest files that include harness.hpp, or with OWN_MAIN a plain program that uses the rest
#   add_guard_test(NAME PROGRAM p SETUPS host guarded ... RANKS 2 3 [MPIS ...] [ENV A=B ...] [ARGS ...]
#                  [ONCE | VARIANTS_IN_CI RANKS...] [EVERY_MPI_IN_CI RANKS...] [LAST] [ON_MVAPICH SETUP.RANKS...]
#                  [VENDORS_IN_CI SETUP.RANKS...] [VENDORS SETUP.RANKS...] [SIMULATORS ...])
#       the tests MPI.NAME.SETUP.RANKS; `launch` explains the setups. Unless ONCE is given, `guarded` has the variants
#       guarded-direct and guarded-staged, and `mixed` has mixed-direct. CI runs these at the ranks of VARIANTS_IN_CI.
#       It runs `guarded` on every MPI at the ranks of EVERY_MPI_IN_CI, and the rest on one MPI of each family.
#       LAST is for run_last. MVAPICH gets only the tests that ON_MVAPICH names. Those that VENDORS_IN_CI and
#       VENDORS name go to add_vendor_tests as well
#   add_vendor_tests(NAME [IN_CI] [LAST] [SIMULATORS ...] COMMAND ...)
#       the tests MPI.amd.NAME and MPI.intel.NAME, and mpich4.SIMULATOR.NAME for each of `simulators` below that is
#       named. They are full tests, except that with IN_CI the first two run in CI on one MPI

set(MPIMEDIC_TEST_LAUNCH ${CMAKE_CURRENT_SOURCE_DIR}/launch CACHE INTERNAL "")

# The ways in which real AMD and Intel systems differ. The last one has all three vendors in each process.
set(simulators
  amd-readable HIP_SIM_CPU_ACCESS=1
  amd-5 HIP_SIM_VERSION=5
  amd-7 HIP_SIM_VERSION=7
  amd-no-sdma HSA_ENABLE_SDMA=0
  intel-readable ZE_SIM_CPU_ACCESS=1
  intel-opaque ZE_SIM_IPC=opaque
  intel-high ZE_SIM_HIGH_ADDRESSES=1
  all-vendors MPIMEDIC_TEST_VENDOR=amd,intel,nvidia)
while(simulators)
  list(POP_FRONT simulators simulator setting)
  set(MPIMEDIC_SIMULATOR_${simulator} ${setting} CACHE INTERNAL "")
endwhile()

# The code that needs no MPI is compiled once. It touches every byte of every buffer, so it is optimised.
add_library(gpu_test_support STATIC buffer.cpp bytes.cpp write_log.cpp)
compile_as_one(gpu_test_support)
target_compile_options(gpu_test_support PRIVATE -O2)
target_link_libraries(gpu_test_support PUBLIC gpu_test_driver)

add_library(yield_when_idle MODULE yield_when_idle.cpp)
target_link_libraries(yield_when_idle PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(yield_when_idle PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mpi)

foreach(mpi IN LISTS MPIMEDIC_MPIS MPIMEDIC_MVAPICH)
  set(headers ${MPIMEDIC_HEADERS_OF_${mpi}})
  if(NOT TARGET mpi_test_support.${headers})
    add_library(mpi_test_support.${headers} OBJECT completion.cpp datatype.cpp trial.cpp user_operation.cpp world.cpp)
    compile_as_one(mpi_test_support.${headers})
    target_link_libraries(mpi_test_support.${headers} PRIVATE mpi::${mpi})
    add_library(mpi_test_harness.${headers} OBJECT harness.cpp)
    target_link_libraries(mpi_test_harness.${headers} PRIVATE mpi::${mpi} GTest::gtest)
  endif()
endforeach()

function(add_guard_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OWN_MAIN;ON_MVAPICH" "" "SOURCES")
  if(arg_ON_MVAPICH)
    list(APPEND MPIMEDIC_MPIS ${MPIMEDIC_MVAPICH})
  endif()
  set(parts mpi_test_support)
  set(libraries gpu_test_support)
  if(NOT arg_OWN_MAIN)
    list(APPEND parts mpi_test_harness)
    list(APPEND libraries GTest::gtest)
  endif()
  add_mpi_program(${name} SOURCES ${arg_SOURCES} LIBRARIES ${libraries})
  foreach(mpi IN LISTS MPIMEDIC_MPIS)
    set(headers ${MPIMEDIC_HEADERS_OF_${mpi}})
    compile_as_one(${name}.${headers}.objects)
    foreach(part IN LISTS parts)
      target_sources(${name}.${mpi} PRIVATE $<TARGET_OBJECTS:${part}.${headers}>)
    endforeach()
    add_dependencies(${name}.${mpi} yield_when_idle)
  endforeach()
endfunction()

function(add_vendor_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "IN_CI;LAST" "" "SIMULATORS;COMMAND")
  foreach(system amd intel ${arg_SIMULATORS})
    string(REGEX MATCH "^[a-z]+" vendor ${system})
    foreach(mpi IN LISTS MPIMEDIC_MPIS)
      if(system STREQUAL vendor OR mpi STREQUAL mpich4)
        add_mpi_test(${system}.${name} ${mpi}
                     COMMAND env MPIMEDIC_TEST_VENDOR=${vendor} ${MPIMEDIC_SIMULATOR_${system}} ${arg_COMMAND})
      endif()
    endforeach()
    label_mpi_tests(vendors "${MPIMEDIC_MPIS}" ${system}.${name})
    if(arg_IN_CI AND system STREQUAL vendor)
      only_on_one_mpi_in_ci(${system}.${name})
    else()
      label_mpi_tests(full "${MPIMEDIC_MPIS}" ${system}.${name})
    endif()
    if(arg_LAST)
      run_last(${system}.${name})
    endif()
  endforeach()
endfunction()

function(add_guard_test name)
  set(lists SETUPS RANKS MPIS ENV ARGS VARIANTS_IN_CI EVERY_MPI_IN_CI ON_MVAPICH VENDORS_IN_CI VENDORS SIMULATORS)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ONCE;LAST" "PROGRAM" "${lists}")
  set(variants)
  if("guarded" IN_LIST arg_SETUPS AND NOT arg_ONCE)
    list(APPEND variants guarded-direct guarded-staged)
  endif()
  if("mixed" IN_LIST arg_SETUPS AND NOT arg_ONCE)
    list(APPEND variants mixed-direct)
  endif()
  foreach(setup IN LISTS arg_SETUPS variants)
    foreach(ranks IN LISTS arg_RANKS)
      set(test ${name}.${setup}.${ranks})
      set(command env ${arg_ENV} ${MPIMEDIC_TEST_LAUNCH} ${PROJECT_BINARY_DIR} ${setup} ${ranks} ${arg_PROGRAM} ${arg_ARGS})
      set(last)
      if(arg_LAST)
        set(last LAST)
      endif()
      if(${setup}.${ranks} IN_LIST arg_VENDORS_IN_CI)
        add_vendor_tests(${test} IN_CI ${last} SIMULATORS ${arg_SIMULATORS} COMMAND ${command})
      elseif(${setup}.${ranks} IN_LIST arg_VENDORS)
        add_vendor_tests(${test} ${last} COMMAND ${command})
      endif()
      foreach(mpi IN LISTS MPIMEDIC_MPIS)
        if(NOT arg_MPIS OR mpi IN_LIST arg_MPIS)
          add_mpi_test(${test} ${mpi} COMMAND ${command})
        endif()
      endforeach()
      if(MPIMEDIC_MVAPICH AND ${setup}.${ranks} IN_LIST arg_ON_MVAPICH)
        add_mpi_test(${test} mvapich COMMAND ${command})
      endif()
      if(setup IN_LIST variants AND NOT ranks IN_LIST arg_VARIANTS_IN_CI)
        label_mpi_tests(full "${MPIMEDIC_MPIS}" ${test})
      elseif(NOT (setup STREQUAL "guarded" AND ranks IN_LIST arg_EVERY_MPI_IN_CI))
        thin_out_in_ci(${test})
      endif()
      if(arg_LAST)
        run_last(${test})
      endif()
    endforeach()
  endforeach()
endfunction()
