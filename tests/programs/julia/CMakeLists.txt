# As MPI.jl does, UCX is told to leave SIGSEGV to Julia.
set(julia ${mpi_root}/julia/bin/julia)
add_program_test(julia FULL MPIS ${reference_mpis} mpich5-abi NEEDS ${julia} ENV UCX_ERROR_SIGNALS=SIGILL,SIGBUS,SIGFPE
                 COMMAND ${needs_guard} ${julia} --startup-file=no --threads=2 -O0
                         ${CMAKE_CURRENT_SOURCE_DIR}/exchange.jl)
