add_library(device STATIC
  backend.cpp
  cuda/backend.cpp
  cuda/driver.cpp
  cuda/kernels.cpp
  cuda/pack_kernel.cpp
  cuda/queue.cpp
  cuda/reduce_kernel.cpp
  deferred.cpp
  device.cpp
  dma/backend.cpp
  dma/queue.cpp
  host_memory.cpp
  host_overlay.cpp
  level_zero/backend.cpp
  level_zero/ipc.cpp
  level_zero/loader.cpp
  level_zero/queue.cpp
  library.cpp
  loader_watch.cpp
  reduction.cpp
  rocm/backend.cpp
  rocm/hip.cpp
  rocm/hsa.cpp
  rocm/queue.cpp
  self_test.cpp
)
target_link_libraries(device PUBLIC ${CMAKE_DL_LIBS} Threads::Threads)
# The CPU must round as the kernels do.
set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
