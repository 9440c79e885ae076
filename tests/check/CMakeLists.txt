# `mpimedic check` on the real MPIs.
add_mpi_program(worker SOURCES worker.c LIBRARIES program_support)
# The guard goes before a preloaded library with such a name, as it does before an MPI.
add_library(mpi_stand_in MODULE stand_in.c)
add_executable(refuse refuse.c)
target_compile_definitions(mpi_stand_in PRIVATE _GNU_SOURCE)
target_link_libraries(mpi_stand_in PRIVATE ${CMAKE_DL_LIBS})
