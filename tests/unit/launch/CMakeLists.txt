find_package(fmt REQUIRED)

add_executable(launch_test facts_test.cpp hang_test.cpp job_diagnosis_test.cpp launch_line_test.cpp record_filter_test.cpp)
target_sources(launch_test PRIVATE ending_test.cpp job_file_test.cpp link_test.cpp memory_cgroup_test.cpp spectrum_test.cpp stack_fix_test.cpp stacks_test.cpp stated_reason_test.cpp usage_test.cpp)
target_link_libraries(launch_test PRIVATE launch fmt::fmt GTest::gtest_main)
compile_as_one(launch_test)
add_test(NAME unit.launch COMMAND launch_test)
set_tests_properties(unit.launch PROPERTIES LABELS unit)
