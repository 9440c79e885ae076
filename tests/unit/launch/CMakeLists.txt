add_executable(launch_test facts_test.cpp launch_line_test.cpp record_filter_test.cpp)
target_link_libraries(launch_test PRIVATE launch GTest::gtest_main)
add_test(NAME unit.launch COMMAND launch_test)
set_tests_properties(unit.launch PROPERTIES LABELS unit)
