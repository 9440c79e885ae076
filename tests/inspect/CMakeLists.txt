# Stacks and suspects, from `run` and from `inspect`, on real jobs.
include(../support/ScratchTests.cmake)

# Optimised, as users' programs are.
add_mpi_program(standstill SOURCES standstill.c LIBRARIES program_support Threads::Threads)
set_source_files_properties(standstill.c PROPERTIES COMPILE_OPTIONS "-O2;-g")
add_executable(without_ptrace without_ptrace.c)
set_target_properties(without_ptrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mpi)

add_scratch_test(inspect stacks_test.py Common MPIS mpich4)
add_scratch_test(inspect stacks_test.py Common FULL MPIS ompi4 ompi5 mpich5 mpich5-abi impi)
add_scratch_test(inspect-states stacks_test.py States FULL MPIS ompi5 mpich4 impi)
add_scratch_test(inspect-harmless stacks_test.py Harmless MPIS mpich4)
add_scratch_test(inspect-forbidden stacks_test.py Forbidden FULL MPIS ompi4 mpich4)
add_scratch_test(inspect-two-nodes stacks_test.py TwoNodes FULL MPIS ${MPIMEDIC_MPIS})
add_scratch_test(inspect-fortran languages_test.py Fortran FULL MPIS ompi4 mpich4)

add_scratch_test(inspect-python languages_test.py Python MPIS ompi4
  NEEDS /usr/lib/python3/dist-packages/mpi4py ENV PYTHON=/usr/bin/python3)
ask_mpis(mpi_root root)
foreach(mpi ompi5 mpich5)
  set(python ${mpi_root}/mpi4py/${mpi}/bin/python)
  add_scratch_test(inspect-python languages_test.py Python FULL MPIS ${mpi}
    NEEDS ${python} ENV PYTHON=${python} MPI_ROOT=${mpi_root}/mpi4py)
endforeach()
add_scratch_test(inspect-python-versions languages_test.py PythonVersions FULL MPIS mpich4
  NEEDS ${mpi_root}/python/3.14 ENV PYTHONS=${mpi_root}/python)
# Debian builds both with Open MPI 4.
add_scratch_test(inspect-applications languages_test.py Applications FULL MPIS ompi4
  NEEDS /usr/bin/lmp /usr/lib/python3/dist-packages/h5py/_debian_h5py_mpi)
