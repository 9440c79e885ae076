# driver_conformance runs on whichever libcuda.so.1 is on the library path; simulator_test needs the simulator.
add_library(conformance_support OBJECT second_process.cpp)
target_link_libraries(conformance_support PUBLIC GTest::gtest gpu_test_driver)
add_library(driver_fixture OBJECT fixture.cpp loaded_driver.cpp main.cpp peer.cpp)
target_link_libraries(driver_fixture PUBLIC conformance_support)

add_executable(driver_conformance
  capture_test.cpp context_test.cpp copy_test.cpp ipc_test.cpp kernel_test.cpp mapping_test.cpp memory_test.cpp
  overlay_test.cpp running_kernel_test.cpp stream_test.cpp)
add_executable(simulator_test
  simulator/control_test.cpp simulator/ipc_test.cpp simulator/model_test.cpp simulator/ptx_test.cpp
  simulator/strictness_test.cpp simulator/rocm_test.cpp simulator/level_zero_test.cpp ../sim/cuda/costs.cpp
  ../sim/core/timeline.cpp)
target_link_libraries(simulator_test PRIVATE hip_sim hsa_sim ze_sim)

compile_as_one(conformance_support driver_fixture driver_conformance simulator_test)

foreach(suite driver_conformance simulator_test)
  target_link_libraries(${suite} PRIVATE driver_fixture conformance_support)
  add_dependencies(${suite} cuda_sim)
  add_test(NAME ${suite} COMMAND ${suite})
  set_tests_properties(${suite} PROPERTIES LABELS simulator TIMEOUT 600 ENVIRONMENT_MODIFICATION
    "LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim;CUDA_SIM_DEVICES=set:2")
endforeach()

find_path(MPIMEDIC_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(MPIMEDIC_CUDA_INCLUDE_DIR)
  # cuCtxGetId came with CUDA 12.
  file(STRINGS ${MPIMEDIC_CUDA_INCLUDE_DIR}/cuda.h recent_enough REGEX "CUDAAPI cuCtxGetId")
  if(recent_enough)
    add_library(cuda_h_check OBJECT cuda_h_check.cpp)
    target_include_directories(cuda_h_check SYSTEM PRIVATE ${MPIMEDIC_CUDA_INCLUDE_DIR})
  endif()
endif()
