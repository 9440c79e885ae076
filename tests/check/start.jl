# Loads its MPI late and calls it by global symbol, as MPI.jl does.
using Libdl

dlopen(startswith(ENV["MPI_NAME"], "ompi") ? "libmpi.so.40" : "libmpich.so.12", RTLD_LAZY | RTLD_GLOBAL)
ccall(:MPI_Init, Cint, (Ptr{Cvoid}, Ptr{Cvoid}), C_NULL, C_NULL)
open(log -> println(log, "work"), ENV["WORKER_LOG"], "a")
