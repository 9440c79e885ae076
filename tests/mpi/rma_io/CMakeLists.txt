add_guard_test_program(rma_io ON_MVAPICH SOURCES
  dynamic_window_test.cpp
  fault_sweep_test.cpp
  file.cpp
  file_test.cpp
  flags.cpp
  gpu_window_test.cpp
  one_sided_test.cpp
  passive_window_test.cpp
  remote_access.cpp
  window.cpp)

set(ordinary --gtest_filter=-FaultSweep.*:Threads.*:ClaimedGpuSupport.*:LazyLock.*:HeldPut.*:NativeOrigin.*)
add_guard_test(rma_io PROGRAM rma_io SETUPS guarded RANKS 2 3 EVERY_MPI_IN_CI 2 ON_MVAPICH guarded.2
               VENDORS_IN_CI guarded.2 VENDORS guarded-direct.3
               SIMULATORS amd-5 amd-7 amd-readable intel-opaque intel-readable ARGS ${ordinary})
add_guard_test(rma_io PROGRAM rma_io SETUPS host RANKS 3 ARGS ${ordinary})
add_guard_test(rma_io PROGRAM rma_io SETUPS mixed RANKS 2 ARGS ${ordinary})
add_guard_test(fault_sweep PROGRAM rma_io SETUPS guarded RANKS 2
               VENDORS_IN_CI guarded.2 VENDORS guarded-direct.2 SIMULATORS amd-5 amd-7 amd-no-sdma
               ARGS --gtest_filter=FaultSweep.*)
add_guard_test(window_threads PROGRAM rma_io SETUPS guarded RANKS 2 VENDORS_IN_CI guarded.2
               ARGS --threads --gtest_filter=Threads.*)
# No dynamic window can hold these addresses, so `rma_io` as a whole cannot run on them.
set(with_dynamic_window *.ShowsAWriteInOverlappingWindowsAtOnce:*.CopiesOnlyWhatOriginsOnItsNodeAccess)
add_guard_test(high_addresses PROGRAM rma_io SETUPS guarded RANKS 2 ONCE MPIS mpich4
               ENV MPIMEDIC_TEST_VENDOR=intel ZE_SIM_HIGH_ADDRESSES=1
               ARGS --gtest_filter=*GpuWindow.*:OneSided.*:File.*-${with_dynamic_window})
add_guard_test(native_origin PROGRAM rma_io SETUPS guarded RANKS 2 ONCE MPIS ompi4 mpich4
               ENV MPIMEDIC_TEST_VENDOR=amd ARGS --gtest_filter=NativeOrigin.*)
add_guard_test(lazy_lock PROGRAM rma_io SETUPS guarded RANKS 2 MPIS ompi4
               ENV MPIMEDIC_TEST_OSC=pt2pt ARGS --gtest_filter=LazyLock.*)
add_guard_test(romio PROGRAM rma_io SETUPS host guarded RANKS 2 3 MPIS ompi4 ompi5
               ENV OMPI_MCA_io=^ompio ARGS --gtest_filter=File.*)

add_library(gpu_claim MODULE gpu_claim.cpp)
add_guard_test(gpu_claim PROGRAM rma_io SETUPS guarded RANKS 2 MPIS ompi4 mpich4
               ENV MPIMEDIC_TEST_GUARD=$<TARGET_FILE:guard>:$<TARGET_FILE:gpu_claim>
               ARGS --gtest_filter=ClaimedGpuSupport.*)

add_library(put_hook MODULE put_hook.cpp)
add_guard_test(held_put PROGRAM rma_io SETUPS guarded RANKS 2 MPIS ompi4 mpich4
               ENV MPIMEDIC_TEST_GUARD=$<TARGET_FILE:guard>:$<TARGET_FILE:put_hook>
               ARGS --gtest_filter=HeldPut.*)

# A test that must fail without the guard, or else it proves nothing.
# With single-copy on, Open MPI 4 would try for ever to read the GPU.
function(add_control name mpi program test)
  add_mpi_test(${name}.control ${mpi} COMMAND env MPIMEDIC_TEST_GPU=simulated
               OMPI_MCA_btl_vader_single_copy_mechanism=none
               ${CMAKE_CURRENT_SOURCE_DIR}/with_scratch_directory
               ${MPIMEDIC_TEST_LAUNCH} ${PROJECT_BINARY_DIR} unguarded 2 ${program} --gtest_filter=${test})
  set_tests_properties(${mpi}.${name}.control PROPERTIES
                       PASS_REGULAR_EXPRESSION "(CRASH|EXIT|FAILED): rank . in ${test}")
endfunction()

foreach(mpi IN LISTS MPIMEDIC_MPIS)
  add_control(one_sided ${mpi} rma_io OneSided.PutAndGetMoveTheRightBytes)
  add_control(dynamic_window ${mpi} rma_io DynamicWindow.ServesEveryKindOfMemoryAndOfEpoch)
  add_control(file ${mpi} rma_io File.EveryWriteStoresTheRightBytes)
endforeach()
thin_out_in_ci(one_sided.control dynamic_window.control file.control)

# An HDF5 library belongs to one MPI, and only Debian's two have one.
function(add_hdf5_tests mpi package)
  if(NOT mpi IN_LIST MPIMEDIC_MPIS)
    return()
  endif()
  pkg_check_modules(hdf5_${mpi} QUIET IMPORTED_TARGET ${package})
  if(NOT hdf5_${mpi}_FOUND)
    message(STATUS "No ${package}: HDF5 is not tested on ${mpi}")
    return()
  endif()
  set(MPIMEDIC_MPIS ${mpi})
  add_guard_test_program(checkpoint SOURCES file.cpp hdf5_test.cpp)
  target_link_libraries(checkpoint.${mpi}.objects PRIVATE PkgConfig::hdf5_${mpi})
  target_link_libraries(checkpoint.${mpi} PRIVATE PkgConfig::hdf5_${mpi})
  add_guard_test(hdf5 PROGRAM checkpoint SETUPS host guarded RANKS 2 3)
  add_control(hdf5_collective ${mpi} checkpoint Hdf5.WritesAndReadsCollectively)
  add_control(hdf5_independent ${mpi} checkpoint Hdf5.WritesAndReadsIndependently)
endfunction()

find_package(PkgConfig)
if(PkgConfig_FOUND)
  add_hdf5_tests(ompi4 hdf5-openmpi)
  add_hdf5_tests(mpich4 hdf5-mpich)
endif()
