"""Passes device arrays to mpi4py, whose major version must be the argument.

Python loads the MPI late and in a local scope. mpi4py 4 also calls the large-count form of each function
if the name exists, and under the guard it always does.
"""

import sys

import mpi4py
from mpi4py import MPI

from device_array import DeviceArray, start_gpu

LENGTH = 1024
SENT = 1000

world = MPI.COMM_WORLD
left = (world.rank - 1) % world.size
right = (world.rank + 1) % world.size


def pattern(rank: int, length: int = SENT) -> list[int]:
    return [(rank + 1) * 10000 + i for i in range(length)]


def padded(values: list[int], length: int = LENGTH) -> list[int]:
    return values + [-1] * (length - len(values))


def expect(what: str, array: DeviceArray, values: list[int]) -> None:
    if array.values() != padded(values):
        sys.exit(f"FAILED: {what} on rank {world.rank}")


def blocking(mine: DeviceArray) -> None:
    received = DeviceArray(padded([]))
    status = MPI.Status()
    if world.rank == 0:
        world.Send(mine, right)
    world.Recv(received, left, status=status)
    if world.rank != 0:
        world.Send(mine, right)
    expect("Recv", received, pattern(left))
    if status.Get_count(MPI.INT) != SENT:
        sys.exit("FAILED: the count in the status")


def nonblocking(mine: DeviceArray) -> None:
    received = DeviceArray(padded([]))
    MPI.Request.Waitall([world.Irecv(received, right), world.Isend(mine, left)])
    expect("Irecv", received, pattern(right))


def in_place() -> None:
    total = DeviceArray(padded(pattern(world.rank)))
    world.Iallreduce(MPI.IN_PLACE, [total, SENT, MPI.INT]).Wait()
    expect("Iallreduce", total, [sum(terms) for terms in zip(*map(pattern, range(world.size)))])


def blocks_with_gaps(mine: DeviceArray) -> None:
    spacing = 200
    counts = [100 + rank for rank in range(world.size)]
    offsets = [spacing * rank for rank in range(world.size)]
    received = DeviceArray(padded([]))
    world.Allgatherv([mine, counts[world.rank], MPI.INT], [received, counts, offsets, MPI.INT])
    blocks = [padded(pattern(rank, count), spacing) for rank, count in enumerate(counts)]
    expect("Allgatherv", received, sum(blocks, []))


def pickled_objects() -> None:
    if world.sendrecv({"rank": world.rank}, right, source=left) != {"rank": left}:
        sys.exit("FAILED: a pickled object")


def main() -> None:
    if not mpi4py.__version__.startswith(sys.argv[1] + "."):
        sys.exit(f"FAILED: this is mpi4py {mpi4py.__version__}")
    start_gpu()
    mine = DeviceArray(pattern(world.rank))
    blocking(mine)
    nonblocking(mine)
    in_place()
    blocks_with_gaps(mine)
    pickled_objects()
    sys.stdout.write("PASSED\n")


if __name__ == "__main__":
    main()
