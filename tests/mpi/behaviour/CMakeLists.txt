add_guard_test_program(behaviour ON_MVAPICH SOURCES
  callback_test.cpp
  collective_test.cpp
  completion_test.cpp
  cost.cpp
  cost_test.cpp
  datatype_test.cpp
  direct_test.cpp
  direct_with_faults_test.cpp
  direct_routes_test.cpp
  errors.cpp
  gpu_state_test.cpp
  guard_failure_test.cpp
  ignored_argument_test.cpp
  interrupted_wait_test.cpp
  irregular_test.cpp
  many_requests_test.cpp
  mpi_error_test.cpp
  point_to_point_test.cpp
  reduction_test.cpp
  ring.cpp
  short_collective_test.cpp
  team_test.cpp)

# Starting a job costs more than most tests do, so all share one unless they need a setting of their own.
set(ordinary --gtest_filter=-FreshProcess.*:LowPinnedLimit.*:Threads*:Direct*:Team*:Warm.*:NativeMode.*:AtTheEnd.*)
add_guard_test(behaviour PROGRAM behaviour SETUPS guarded RANKS 2 3 VARIANTS_IN_CI 2 EVERY_MPI_IN_CI 2
               ON_MVAPICH guarded.2 guarded-direct.2 VENDORS_IN_CI guarded.2 VENDORS guarded-direct.2 guarded-staged.3
               SIMULATORS amd-5 amd-7 amd-readable intel-opaque intel-high intel-readable
               ARGS ${ordinary})
add_guard_test(behaviour PROGRAM behaviour SETUPS host RANKS 3 ON_MVAPICH host.3 ARGS ${ordinary})
add_guard_test(behaviour PROGRAM behaviour SETUPS mixed RANKS 2 VENDORS mixed-direct.2 ARGS ${ordinary})

add_guard_test(threads PROGRAM behaviour SETUPS host guarded RANKS 2 3 VARIANTS_IN_CI 2 EVERY_MPI_IN_CI 2
               ON_MVAPICH guarded.2 VENDORS_IN_CI guarded.2 VENDORS guarded-direct.3
               ARGS --threads --gtest_filter=Threads*)
add_guard_test(direct PROGRAM behaviour SETUPS guarded RANKS 3 ONCE EVERY_MPI_IN_CI 3 LAST
               VENDORS_IN_CI guarded.3 SIMULATORS amd-7 intel-opaque intel-high ARGS --gtest_filter=Direct*)
# Staged sums are compared with MPI's own, and MPICH 5 would add in another order after some calls.
add_guard_test(team PROGRAM behaviour SETUPS guarded RANKS 4 ONCE EVERY_MPI_IN_CI 4
               ENV MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD=100000
               VENDORS_IN_CI guarded.4 SIMULATORS amd-7 intel-opaque intel-high ARGS --gtest_filter=Team.*)
add_guard_test(absent_rank PROGRAM behaviour SETUPS guarded RANKS 4 ONCE VENDORS guarded.4
               ARGS --gtest_filter=TeamWithAbsentRank.*)
add_guard_test(warm PROGRAM behaviour SETUPS guarded RANKS 2 ONCE VENDORS_IN_CI guarded.2 ARGS --gtest_filter=Warm.*)
add_guard_test(fresh_process PROGRAM behaviour SETUPS guarded RANKS 2 VENDORS_IN_CI guarded.2
               ARGS --gtest_filter=FreshProcess.*)
add_guard_test(low_pinned_limit PROGRAM behaviour SETUPS guarded RANKS 2 3 VENDORS_IN_CI guarded.2
               ENV MPIMEDIC_PINNED_LIMIT=4M ARGS --gtest_filter=LowPinnedLimit.*)
add_guard_test(native_mode PROGRAM behaviour SETUPS guarded RANKS 2 ONCE MPIS mpich4
               ENV MPIMEDIC_GPU=native MPIMEDIC_WAIT_FOR_GPU=1 ARGS --gtest_filter=NativeMode.*)
add_guard_test(at_the_end PROGRAM behaviour SETUPS guarded RANKS 2 ONCE MPIS mpich4 ARGS --gtest_filter=AtTheEnd.*)
add_guard_test(segmented_bcast PROGRAM behaviour SETUPS guarded mixed RANKS 3 MPIS ompi4 ompi5
               ENV OMPI_MCA_coll_tuned_use_dynamic_rules=1 OMPI_MCA_coll_tuned_bcast_algorithm=3
                   OMPI_MCA_coll_tuned_bcast_algorithm_segmentsize=65536
               ARGS --gtest_filter=SegmentedBcast.*)

# The control: the tests above prove something only if this MPI cannot read the simulator's memory by itself.
add_guard_test(control PROGRAM behaviour SETUPS unguarded RANKS 2 ON_MVAPICH unguarded.2
               ENV MPIMEDIC_TEST_GPU=simulated ARGS --gtest_filter=Send.DeliversFromEveryKindOfMemory)
foreach(mpi IN LISTS MPIMEDIC_MPIS MPIMEDIC_MVAPICH)
  set_tests_properties(${mpi}.control.unguarded.2 PROPERTIES PASS_REGULAR_EXPRESSION "CRASH: rank . in Send")
endforeach()
