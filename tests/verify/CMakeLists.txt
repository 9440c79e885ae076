# `run --verify` on programs that exit with 0, and on correct ones that look like them.
include(../support/ScratchTests.cmake)

add_mpi_program(careless SOURCES careless.c LIBRARIES program_support Threads::Threads)
set_source_files_properties(careless.c PROPERTIES COMPILE_OPTIONS -g)

add_scratch_test(verify verify_test.py Mistakes MPIS mpich4)
add_scratch_test(verify verify_test.py Mistakes FULL MPIS ompi4 ompi5 mpich5 mpich5-abi impi)
add_scratch_test(verify-suites verify_test.py OwnSuites FULL MPIS ompi4)
add_scratch_test(verify-lammps verify_test.py Lammps FULL MPIS ompi4 NEEDS /usr/bin/lmp)
ask_mpis(mpi_root root)
add_scratch_test(verify-imb verify_test.py IntelBenchmarks FULL MPIS impi NEEDS ${mpi_root}/impi/bin/IMB-MPI1)
