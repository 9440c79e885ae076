# backend_conformance runs on the runtime of the vendor that MPIMEDIC_TEST_VENDOR names, real or simulated.
add_executable(backend_conformance
  area.cpp hip_test.cpp hsa_test.cpp level_zero_test.cpp locate_test.cpp main.cpp owner.cpp queue_test.cpp
  share_test.cpp)
target_link_libraries(backend_conformance PRIVATE conformance_support device)
add_dependencies(backend_conformance cuda_sim hip_sim ze_sim)
set_target_properties(backend_conformance PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/conformance)
compile_as_one(backend_conformance)

# Also on each variant of a simulator that the MPI tests have. The sanitizer builds have none.
get_cmake_property(variants CACHE_VARIABLES)
list(FILTER variants INCLUDE REGEX "^MPIMEDIC_SIMULATOR_(amd|intel)-")
list(TRANSFORM variants REPLACE MPIMEDIC_SIMULATOR_ "")
foreach(system nvidia amd intel ${variants})
  string(REGEX MATCH "^[a-z]+" vendor ${system})
  add_test(NAME backend_conformance.${system} COMMAND env MPIMEDIC_TEST_VENDOR=${vendor} CUDA_SIM_DEVICES=2
           HIP_SIM_DEVICES=2 ZE_SIM_DEVICES=2 ${MPIMEDIC_SIMULATOR_${system}} $<TARGET_FILE:backend_conformance>)
  set_tests_properties(backend_conformance.${system} PROPERTIES LABELS simulator TIMEOUT 600
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim)
endforeach()
