find_package(fmt REQUIRED)
# The linker would put the tests' unoptimised copies of inline functions in place of the product's.
set_source_files_properties(guard_cost.cpp fold_speed.cpp link_scale.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_mpi_program(guard_cost SOURCES guard_cost.cpp LIBRARIES gpu_test_support)

add_executable(fold_speed fold_speed.cpp)
target_link_libraries(fold_speed PRIVATE launch fmt::fmt)

add_executable(link_scale link_scale.cpp)
target_link_libraries(link_scale PRIVATE launch fmt::fmt)

add_executable(explain_speed explain_speed.cpp)
target_link_libraries(explain_speed PRIVATE fmt::fmt)

add_subdirectory(gpu)
