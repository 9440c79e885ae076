# --fix: the stack limit, and a small /dev/shm.
find_package(Threads REQUIRED)
add_mpi_program(deep SOURCES deep.c LIBRARIES program_support Threads::Threads)
add_mpi_program(sharing SOURCES sharing.c LIBRARIES program_support)

add_library(early_threads SHARED early_threads.c)
target_link_libraries(early_threads PRIVATE program_support Threads::Threads)
add_executable(has_early_threads idle.c)
target_link_libraries(has_early_threads PRIVATE early_threads)
target_link_options(has_early_threads PRIVATE LINKER:--no-as-needed)

add_program_test(fix.stack MPIS ${reference_mpis} COMMAND test-stack)
add_program_test(fix.limits COMMAND test-limits $<TARGET_FILE:has_early_threads>)
add_program_test(fix.shm MPIS ${reference_mpis} COMMAND test-shm)
foreach(mpi IN LISTS reference_mpis)
  if(mpi IN_LIST MPIMEDIC_MPIS)
    set_property(TEST ${mpi}.programs.fix.shm PROPERTY SKIP_REGULAR_EXPRESSION SKIPPED:)
  endif()
endforeach()
