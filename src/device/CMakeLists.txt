add_library(device STATIC
  cuda_context.cpp
  cuda_copy.cpp
  cuda_driver.cpp
  cuda_memory.cpp
  cuda_pack.cpp
  cuda_sharing.cpp
  host_memory.cpp
  host_overlay.cpp
  loader_watch.cpp
)
target_link_libraries(device PUBLIC ${CMAKE_DL_LIBS} Threads::Threads)
