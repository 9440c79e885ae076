# The simulated drivers in build/sim: one core, and a front end for each vendor. See docs/simulator.md.
add_compile_options(-g1 -fno-semantic-interposition)

add_library(sim_core OBJECT
  core/arena.cpp
  core/box.cpp
  core/capture.cpp
  core/context.cpp
  core/control_calls.cpp
  core/injection.cpp
  core/memory.cpp
  core/settings.cpp
  core/shared_contents.cpp
  core/signal.cpp
  core/state.cpp
  core/timeline.cpp)
target_link_libraries(sim_core PUBLIC Threads::Threads)

# Each library keeps its copy of the core to itself, so several vendors can work in one process.
function(add_simulator target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;VERSION;EXPORTS;FOLDER" "SOURCES;LIBRARIES")
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS})
  add_library(${target} SHARED ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${arg_NAME}
    SOVERSION ${arg_VERSION}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim/${arg_FOLDER}
    LINK_DEPENDS ${exports})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  # nodelete: device memory must outlive a dlclose by an MPI that only looked for a driver.
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
  if(NOT MPIMEDIC_SANITIZE)
    # Like the real CUDA driver, it brings no C++ runtime into a C or Fortran program.
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
  endif()
endfunction()

add_simulator(cuda_sim NAME cuda VERSION 1 EXPORTS cuda/exports.map LIBRARIES sim_core SOURCES
  cuda/capture_calls.cpp
  cuda/context_calls.cpp
  cuda/copy.cpp
  cuda/copy_calls.cpp
  cuda/costs.cpp
  cuda/device_calls.cpp
  cuda/driver.cpp
  cuda/ipc_calls.cpp
  cuda/job.cpp
  cuda/kernel_calls.cpp
  cuda/mapping_calls.cpp
  cuda/memory_calls.cpp
  cuda/pointer_calls.cpp
  cuda/ptx/instruction_set.cpp
  cuda/ptx/interpreter.cpp
  cuda/ptx/parser.cpp
  cuda/ptx/tokens.cpp
  cuda/stream_calls.cpp
  cuda/traffic.cpp)

add_simulator(hsa_sim NAME hsa-runtime64 VERSION 1 EXPORTS rocm/hsa_exports.map LIBRARIES sim_core SOURCES
  rocm/hip_copy_calls.cpp
  rocm/hip_device_calls.cpp
  rocm/hip_mapping_calls.cpp
  rocm/hip_memory_calls.cpp
  rocm/hip_stream_calls.cpp
  rocm/hsa_copy_calls.cpp
  rocm/hsa_memory_calls.cpp
  rocm/hsa_system_calls.cpp
  rocm/runtime.cpp)
add_simulator(hip_sim NAME amdhip64 VERSION 6 EXPORTS rocm/hip_exports.map LIBRARIES hsa_sim SOURCES
  rocm/hip_library.cpp)
set_target_properties(hip_sim PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

add_library(ze_sim_calls OBJECT
  level_zero/append_calls.cpp
  level_zero/device_calls.cpp
  level_zero/level_zero.cpp
  level_zero/memory_calls.cpp
  level_zero/migration.cpp
  level_zero/queue_calls.cpp
  level_zero/tables.cpp)
add_simulator(ze_sim NAME ze_loader VERSION 1 EXPORTS level_zero/loader_exports.map
  LIBRARIES sim_core ze_sim_calls)
# The same as a driver for a real loader, in a folder where it does not hide that loader.
add_simulator(ze_sim_driver NAME ze_sim VERSION 1 FOLDER driver EXPORTS level_zero/driver_exports.map
  LIBRARIES sim_core ze_sim_calls)

add_custom_target(simulators)
add_dependencies(simulators cuda_sim hip_sim ze_sim ze_sim_driver)

compile_as_one(sim_core cuda_sim hsa_sim ze_sim_calls)
