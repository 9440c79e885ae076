find_package(GTest REQUIRED)
include_directories(.)

# Tests are compiled once per MPI; optimising them would only slow the build.
add_compile_options(-O0 -g1)

add_subdirectory(mpi/support/gpu)
add_subdirectory(conformance)
add_subdirectory(fuzz)
add_subdirectory(unit)

# For the sanitizer builds. Make would build a list of targets one after the other.
add_custom_target(guard_tests)
add_dependencies(guard_tests guard guard_test)
add_custom_target(unit_tests)
add_dependencies(unit_tests guard_tests check_test launch_test suite_test explain_test mutate driver_conformance simulator_test
  backend_conformance)

if(NOT MPIMEDIC_SANITIZE)
  include(${PROJECT_SOURCE_DIR}/cmake/Mpis.cmake)
  add_test(NAME architecture COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/architecture_test.py)
  add_subdirectory(headers)
  add_subdirectory(cli)
  add_subdirectory(explain)
  add_subdirectory(inspect)
  add_subdirectory(launchers)
  add_subdirectory(link)
  add_subdirectory(mpi)
  add_subdirectory(programs)
  add_subdirectory(usage)
  add_subdirectory(verify)
  # The vendors' runtimes are built for no other processor.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_subdirectory(runtimes)
  endif()
  add_subdirectory(check)
  add_subdirectory(suite)
  add_subdirectory(logs)
  add_subdirectory(incidents)
  add_subdirectory(docs)
  add_subdirectory(install)
  add_subdirectory(gpu)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples)
  add_subdirectory(${PROJECT_SOURCE_DIR}/bench ${PROJECT_BINARY_DIR}/bench)
endif()

# After mpi, which names the variants of the simulators.
add_subdirectory(conformance/backend)
