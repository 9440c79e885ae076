# The way of records to `run`, on real jobs.
include(../support/ScratchTests.cmake)

set(others ompi5 mpich5 mpich5-abi impi)
add_scratch_test(link-redirected records_test.py Redirected MPIS ompi4 mpich4)
add_scratch_test(link-redirected records_test.py Redirected FULL MPIS ${others})
add_scratch_test(link-unreachable records_test.py Unreachable MPIS mpich4)
add_scratch_test(link-unreachable records_test.py Unreachable FULL MPIS ompi4 ${others})
add_scratch_test(link-strangers records_test.py Strangers MPIS mpich4)
add_scratch_test(link-two-nodes records_test.py TwoNodes FULL MPIS ompi4 ${others} mpich4)
