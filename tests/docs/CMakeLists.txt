# The README and docs/: their commands run, and what they refer to exists.
include(../support/ScratchTests.cmake)

add_scratch_test(docs.commands commands_test.py MPIS mpich4 NEEDS /usr/bin/man ${MPIMEDIC_GFORTRAN})
add_scratch_test(docs.references references_test.py)
