# The guard beside AMD's and Intel's real runtimes, on a machine without their GPUs.
include(../programs/support/ProgramTests.cmake)
include(GpuRuntimes.cmake)

add_mpi_program(host_job SOURCES host_job.c LIBRARIES program_support)
foreach(mpi IN LISTS MPIMEDIC_MPIS)
  # For its getenv.
  set_target_properties(host_job.${mpi} PROPERTIES ENABLE_EXPORTS ON)
endforeach()

foreach(name IN LISTS gpu_runtimes_in_ci)
  set(folder ${${name}_lib})
  set(libraries ${folder}/libamdhip64.so ${folder}/libze_loader.so.1)
  first_missing_file(missing ${libraries})
  if(NOT missing AND mpich4 IN_LIST MPIMEDIC_MPIS)
    add_executable(linked_to_${name} $<TARGET_OBJECTS:host_job.mpich4.objects>)
    target_link_libraries(linked_to_${name} PRIVATE program_support mpi::mpich4
      -Wl,--no-as-needed,--allow-shlib-undefined,-rpath-link,${folder} ${libraries})
    set_target_properties(linked_to_${name} PROPERTIES ENABLE_EXPORTS ON SKIP_BUILD_RPATH ON)
  endif()
  set(linked ${CMAKE_CURRENT_BINARY_DIR}/linked_to_${name})
  set(others ${MPIMEDIC_MPIS})
  list(REMOVE_ITEM others mpich4)
  add_program_test(runtimes.${name}.host_job FULL MPIS ${others} NEEDS ${libraries} COMMAND test-host-job ${folder})
  add_program_test(runtimes.${name}.host_job MPIS mpich4 NEEDS ${libraries} COMMAND test-host-job ${folder} ${linked})
  foreach(vendor "amd;ROCm" "intel;Level Zero")
    list(GET vendor 0 maker)
    # CI has each vendor once, with its newer runtime.
    set(full FULL)
    if(name STREQUAL conda-forge)
      set(full)
    endif()
    add_program_test(runtimes.${name}.check_${maker} ${full} MPIS mpich4 NEEDS ${libraries}
                     COMMAND test-check ${folder} ${linked} ${vendor})
  endforeach()
  add_program_test(runtimes.${name}.beneath_loader MPIS mpich4 NEEDS ${libraries}
                   COMMAND test-beneath-loader ${folder} $<TARGET_SONAME_FILE:ze_sim_driver>)
endforeach()

add_program_test(runtimes.level-zero-1.21.beneath_loader FULL MPIS mpich4 NEEDS ${level-zero-1.21_lib}
                 COMMAND test-beneath-loader ${level-zero-1.21_lib} $<TARGET_SONAME_FILE:ze_sim_driver>)
set(folders ${intel-driver_lib} ${debian_lib} ${level-zero-1.21_lib} ${conda-forge_lib})
add_program_test(runtimes.intel_driver FULL MPIS mpich4 NEEDS ${folders} COMMAND test-intel-driver ${folders})
