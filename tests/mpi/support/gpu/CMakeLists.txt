# The vendor-neutral GPU interface of the tests. It needs no MPI, so the sanitizer builds have it too.
add_library(gpu_test_driver STATIC ../driver.cpp cuda.cpp hip.cpp level_zero.cpp mapped_memory.cpp runtime.cpp)
compile_as_one(gpu_test_driver)
target_link_libraries(gpu_test_driver PUBLIC ${CMAKE_DL_LIBS} Threads::Threads)
