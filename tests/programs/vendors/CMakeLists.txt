# Programs on each vendor's simulated GPUs, under `mpimedic run`.
add_mpi_program(transfers SOURCES transfers.c LIBRARIES program_support)
add_mpi_program(runtime_state SOURCES runtime_state.c LIBRARIES program_support)

add_program_test(vendors.crashes MPIS ${MPIMEDIC_MPIS} COMMAND test-crashes)
foreach(test transfers runtime-state)
  add_program_test(vendors.${test} MPIS ${MPIMEDIC_MPIS} COMMAND test-${test})
  only_on_one_mpi_in_ci(programs.vendors.${test})
endforeach()
