# How processes start: the checks at MPI_Init, spawning, wrappers, and what programs are told of GPU support.
add_mpi_program(asks_first SOURCES asks_first.c LIBRARIES program_support)
add_mpi_program(family SOURCES family.c LIBRARIES program_support)
add_mpi_program(place ON_MVAPICH SOURCES place.c LIBRARIES program_support)
add_executable(asks_first_on_stub asks_first.c)
target_compile_definitions(asks_first_on_stub PRIVATE STUB)
target_link_libraries(asks_first_on_stub PRIVATE program_support stub_mpi)
add_executable(parent parent.c)
target_link_libraries(parent PRIVATE program_support Threads::Threads)
add_library(look_alike MODULE look_alike.c)
add_library(split_core SHARED split_core.c)
add_library(split_mpi MODULE split_mpi.c)
target_link_libraries(split_mpi PRIVATE split_core)

foreach(mpi IN LISTS reference_mpis)
  set(others ${MPIMEDIC_MPIS})
  list(REMOVE_ITEM others ${mpi} path mpich5-abi)
  add_program_test(pairings MPIS ${mpi} COMMAND test-pairings ${others})
endforeach()

# Debian's two need no library path of their own.
if(mpich4 IN_LIST MPIMEDIC_MPIS)
  add_program_test(mismatch MPIS ompi4 ompi5 COMMAND test-mismatch mpich4)
  add_program_test(two_mpis MPIS ompi4 ompi5 COMMAND test-two-mpis mpich4 $<TARGET_FILE:look_alike>)
endif()
if(ompi4 IN_LIST MPIMEDIC_MPIS)
  add_program_test(mismatch MPIS mpich4 mpich5 impi mvapich COMMAND test-mismatch ompi4)
  add_program_test(two_mpis MPIS mpich4 mpich5 mpich5-abi impi COMMAND test-two-mpis ompi4 $<TARGET_FILE:look_alike>)
endif()
add_program_test(split_mpi MPIS mpich4 COMMAND test-split-mpi $<TARGET_FILE:split_mpi>)

add_program_test(alone MPIS ${reference_mpis} COMMAND test-alone)
# Debian's MPICH cannot spawn.
add_program_test(spawn MPIS ompi4 ompi5 mpich5 impi COMMAND test-spawn)
add_program_test(promises MPIS ${MPIMEDIC_MPIS}
                 COMMAND test-promises $<TARGET_FILE:asks_first_on_stub> $<TARGET_FILE:stub_mpi>
                         $<TARGET_FILE:refuse_mprotect>)
add_program_test(wrappers MPIS ${reference_mpis} COMMAND test-wrappers $<TARGET_FILE:cli_bystander>)
add_program_test(children COMMAND test-children $<TARGET_FILE:parent>)
thin_out_in_ci(programs.pairings programs.mismatch programs.two_mpis programs.alone programs.promises
               programs.wrappers)
