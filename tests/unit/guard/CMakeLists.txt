add_executable(guard_test board_test.cpp layout_test.cpp ledger_test.cpp memory_test.cpp pack_test.cpp reduction_test.cpp
  settings_test.cpp window_board_test.cpp)
compile_as_one(guard_test)
target_link_libraries(guard_test PRIVATE guard_core gpu_test_driver GTest::gtest_main)
add_dependencies(guard_test cuda_sim)
add_test(NAME unit.guard COMMAND guard_test)
set_tests_properties(unit.guard PROPERTIES LABELS unit ENVIRONMENT_MODIFICATION
  "LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim;CUDA_SIM_DEVICES=set:2")

# The simulator accepting a kernel does not show that NVIDIA's compiler would.
find_program(MPIMEDIC_PTXAS ptxas HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
add_executable(write_reduce_kernels write_reduce_kernels.cpp)
target_link_libraries(write_reduce_kernels PRIVATE device)
if(MPIMEDIC_PTXAS AND NOT MPIMEDIC_SANITIZE)
  add_custom_command(TARGET write_reduce_kernels POST_BUILD COMMAND write_reduce_kernels reduce.ptx)
  add_test(NAME reduce.ptxas COMMAND ${MPIMEDIC_PTXAS} --warning-as-error -arch=sm_80 reduce.ptx -o reduce.cubin)
endif()
