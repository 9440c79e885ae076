# scripts/test-gpu itself, on the simulators.
include(../programs/support/ProgramTests.cmake)
find_program(MPIMEDIC_PYTHON python3 REQUIRED)
ask_mpis(root root)
set(command NEEDS ${root}/ompi5/bin/mpiexec ${root}/mpich5/bin/mpiexec
            COMMAND ${MPIMEDIC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py -v)

add_program_test(test_gpu.limits ${command} Limits)
add_program_test(test_gpu.packed FULL ${command} Packed)
add_program_test(test_gpu.each_vendor FULL ${command} EachVendor)
# They build what the other tests do not need.
set_tests_properties(programs.test_gpu.packed programs.test_gpu.each_vendor PROPERTIES RUN_SERIAL ON TIMEOUT 1800)
