# The closing summary, the advice and the report, on real jobs.
include(../support/ScratchTests.cmake)

add_mpi_program(busy SOURCES busy.c LIBRARIES program_support Threads::Threads)

set(others ompi5 mpich5 mpich5-abi impi)
add_scratch_test(advice advice_test.py Common MPIS ompi4)
add_scratch_test(advice advice_test.py Common FULL MPIS mpich4 ${others})
# Who waits for whom depends on who gets a CPU.
foreach(mpi IN LISTS MPIMEDIC_MPIS)
  set_tests_properties(${mpi}.programs.advice PROPERTIES RUN_SERIAL ON)
endforeach()
add_scratch_test(advice-limits advice_test.py Limits MPIS mpich4)
add_scratch_test(advice-gpus advice_test.py SimulatedGpus FULL MPIS mpich4 ompi5)
add_scratch_test(advice-two-nodes advice_test.py TwoNodes FULL MPIS ompi4 mpich4)
add_scratch_test(advice-lammps advice_test.py Lammps FULL MPIS ompi4 NEEDS /usr/bin/lmp)
add_scratch_test(advice-gromacs advice_test.py Gromacs FULL MPIS ompi4 NEEDS /usr/bin/gmx_mpi)
# Ranks that yield as they wait give their CPU to the background work too.
run_last(programs.advice programs.advice-gpus programs.advice-two-nodes programs.advice-lammps programs.advice-gromacs)
add_scratch_test(ticket ticket_test.py MPIS mpich4)
