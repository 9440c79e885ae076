# Calls MPI as MPI.jl does: the library is loaded late and globally, and functions are named without it.
# Threads exchange device buffers while the garbage collector, which stops them with SIGSEGV, keeps running.
using Libdl

const open_mpi = startswith(ENV["MPI_NAME"], "ompi")
const standard_abi = endswith(ENV["MPI_NAME"], "-abi")
# Only Debian's MPICH has a name of its own, and it is on the path under every other MPI too.
const mpich_name = ENV["MPI_NAME"] == "mpich4" ? "libmpich.so.12" : "libmpi.so.12"
const libmpi = dlopen(open_mpi ? "libmpi.so.40" : standard_abi ? "libmpi_abi.so.1" : mpich_name,
                      RTLD_LAZY | RTLD_GLOBAL)

# MPICH's int handles fit the register of a pointer.
const Handle = Ptr{Cvoid}
predefined(symbol, mpich_value, standard_value) =
    open_mpi ? dlsym(libmpi, symbol) : Handle(UInt(standard_abi ? standard_value : mpich_value))
const world = predefined(:ompi_mpi_comm_world, 0x44000000, 0x101)
const int = predefined(:ompi_mpi_int, 0x4c000405, 0x209)
const sum_op = predefined(:ompi_mpi_op_sum, 0x58000003, 0x21)
const status_ignore = Ptr{Cvoid}(open_mpi || standard_abi ? 0 : 1)
const thread_multiple = standard_abi ? 4096 : 3

const buffer_length = 1024
const sent = 1000
# With more, and a rank bound to one core, this program stalls on host memory and without the guard too.
const tasks = Threads.nthreads()
const rounds = 20

const libcuda = "libcuda.so.1"
const Buffer = Ptr{Cvoid}

check(result) = result == 0 || error("FAILED: a call returned $result")
padded(values) = Cint[values; fill(-1, buffer_length - length(values))]
pattern(rank, tag) = Cint[(rank + 1) * 1_000_000 + tag * 10_000 + i for i in 1:sent]

function start_gpu()
    context = Ref{Ptr{Cvoid}}()
    check(@ccall libcuda.cuInit(0::Cuint)::Cint)
    check(@ccall libcuda.cuDevicePrimaryCtxRetain(context::Ptr{Ptr{Cvoid}}, 0::Cint)::Cint)
    check(@ccall libcuda.cuCtxSetCurrent(context[]::Ptr{Cvoid})::Cint)
end

function new_buffer(values)
    host = padded(values)
    buffer = Ref{Buffer}()
    check(@ccall libcuda.cuMemAlloc_v2(buffer::Ptr{Buffer}, sizeof(host)::Csize_t)::Cint)
    check(@ccall libcuda.cuMemcpyHtoD_v2(buffer[]::Buffer, host::Ptr{Cint}, sizeof(host)::Csize_t)::Cint)
    check(@ccall libcuda.cuStreamSynchronize(C_NULL::Ptr{Cvoid})::Cint)
    return buffer[]
end

function expect(what, buffer, values)
    host = zeros(Cint, buffer_length)
    check(@ccall libcuda.cuMemcpyDtoH_v2(host::Ptr{Cint}, buffer::Buffer, sizeof(host)::Csize_t)::Cint)
    host == padded(values) || error("FAILED: $what")
end

function start_mpi()
    provided, rank, size = Ref{Cint}(), Ref{Cint}(), Ref{Cint}()
    check(@ccall MPI_Init_thread(C_NULL::Ptr{Cint}, C_NULL::Ptr{Cvoid}, thread_multiple::Cint,
                                 provided::Ptr{Cint})::Cint)
    provided[] == thread_multiple || error("FAILED: no MPI_THREAD_MULTIPLE")
    check(@ccall MPI_Comm_rank(world::Handle, rank::Ptr{Cint})::Cint)
    check(@ccall MPI_Comm_size(world::Handle, size::Ptr{Cint})::Cint)
    return rank[], size[]
end

# Polls, since a thread that blocks in C holds up the collector and with it every other thread.
function finish(request)
    done = Ref{Cint}(0)
    while done[] == 0
        check(@ccall MPI_Test(request::Ptr{Handle}, done::Ptr{Cint}, status_ignore::Ptr{Cvoid})::Cint)
        GC.safepoint()
        yield()
    end
end

function exchange(mine, right, received, left, tag)
    receive, send = Ref{Handle}(C_NULL), Ref{Handle}(C_NULL)
    check(@ccall MPI_Irecv(received::Buffer, buffer_length::Cint, int::Handle, left::Cint, tag::Cint,
                           world::Handle, receive::Ptr{Handle})::Cint)
    check(@ccall MPI_Isend(mine::Buffer, sent::Cint, int::Handle, right::Cint, tag::Cint, world::Handle,
                           send::Ptr{Handle})::Cint)
    GC.gc(false)
    finish(receive)
    finish(send)
end

function sum_over_ranks(rank, size)
    total = new_buffer([])
    check(@ccall MPI_Allreduce(new_buffer(pattern(rank, 0))::Buffer, total::Buffer, sent::Cint, int::Handle,
                               sum_op::Handle, world::Handle)::Cint)
    expect("MPI_Allreduce", total, sum(pattern(peer, 0) for peer in 0:size-1))
end

# Only the main thread has a CUDA context, and a task may wait on another thread than it sent on.
function exchange_on_threads(rank, size)
    left, right = mod(rank - 1, size), mod(rank + 1, size)
    tags = 1:tasks*rounds
    mine = [new_buffer(pattern(rank, tag)) for tag in tags]
    received = [new_buffer([]) for _ in tags]
    @sync for share in Iterators.partition(tags, rounds)
        Threads.@spawn for tag in share
            exchange(mine[tag], right, received[tag], left, tag)
        end
    end
    for tag in tags
        expect("the message with tag $tag", received[tag], pattern(left, tag))
    end
end

function main()
    Threads.nthreads() > 1 || error("FAILED: Julia has one thread")
    start_gpu()
    rank, size = start_mpi()
    sum_over_ranks(rank, size)
    exchange_on_threads(rank, size)
    check(@ccall MPI_Finalize()::Cint)
    print("PASSED\n")
end

main()
