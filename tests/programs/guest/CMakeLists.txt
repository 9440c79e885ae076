# The guard as a guest in a process: beside profilers, plugins, child processes and unusual MPIs.
foreach(program busy_loader exchange exit_in_handler fork late_driver last_message plugin_host session_threads sessions)
  add_mpi_program(${program} SOURCES ${program}.c LIBRARIES program_support)
endforeach()

foreach(mpi IN LISTS MPIMEDIC_MPIS)
  set_target_properties(busy_loader.${mpi} PROPERTIES ENABLE_EXPORTS ON)
  add_library(profiler.${mpi} MODULE profiler.c)
  target_link_libraries(profiler.${mpi} PRIVATE mpi::${mpi})
  set_target_properties(profiler.${mpi} PROPERTIES
    OUTPUT_NAME profiler LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mpi/${mpi})
endforeach()

add_library(plugin MODULE plugin.c)
add_library(slow_plugin MODULE slow_plugin.c)
add_library(stub_mpi SHARED stub_mpi.c)
add_executable(stub_user stub_user.c)
target_link_libraries(stub_user PRIVATE program_support stub_mpi)
add_executable(no_mpi no_mpi.c)
target_link_libraries(no_mpi PRIVATE program_support)

add_program_test(profiler MPIS ${MPIMEDIC_MPIS} COMMAND test-profiler)
add_program_test(fork MPIS ${MPIMEDIC_MPIS} COMMAND test-fork)
add_program_test(late_driver MPIS ${MPIMEDIC_MPIS} COMMAND test-late-driver $<TARGET_FILE:plugin>)
add_program_test(exit_in_handler MPIS ompi4 COMMAND test-exit-in-handler)
add_program_test(exit_in_handler FULL MPIS ompi5 COMMAND test-exit-in-handler)
# The MPICH family does not finish them, also on the host.
add_program_test(last_message MPIS ompi4 ompi5 COMMAND test-last-message)
add_program_test(plugin MPIS ${MPIMEDIC_MPIS} ENV RANKS=2
                 COMMAND ${needs_guard} ${programs}/plugin_host $<TARGET_FILE:plugin>)
add_program_test(busy_loader MPIS ompi4 mpich4 COMMAND test-unharmed ${programs}/busy_loader $<TARGET_FILE:slow_plugin>)
add_program_test(session_threads FULL MPIS ompi5
                 ENV PRTE_MCA_hwloc_default_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
                 COMMAND test-unharmed ${programs}/session_threads)
add_program_test(sessions MPIS ompi5 mpich4 COMMAND ${needs_guard} ${programs}/sessions)
add_program_test(sessions FULL MPIS mpich5 mpich5-abi impi COMMAND ${needs_guard} ${programs}/sessions)
thin_out_in_ci(programs.profiler programs.fork programs.late_driver programs.plugin)

add_program_test(stub_mpi COMMAND test-stub-mpi $<TARGET_FILE:stub_user>)
add_program_test(no_mpi COMMAND test-no-mpi $<TARGET_FILE:no_mpi>)
add_program_test(linkage COMMAND test-linkage)
