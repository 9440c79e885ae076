add_mpi_program(guard_cost SOURCES guard_cost.cpp LIBRARIES gpu_test_support)
set_source_files_properties(guard_cost.cpp PROPERTIES COMPILE_OPTIONS -O2)
