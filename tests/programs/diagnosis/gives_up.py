"""gives_up.py WAY: rank 1 ends on an exception, or only looks as if it did."""
import sys
import traceback

from mpi4py import MPI

world = MPI.COMM_WORLD


def read_table() -> None:
    raise KeyError("steam")  # raises


def survive() -> None:
    try:
        read_table()
    except KeyError:
        traceback.print_exc()


def send_to_no_rank() -> None:
    world.Send(bytearray(4), dest=41)  # no rank


def allocate() -> None:
    bytearray(16 << 30)


world.Barrier()
if world.rank == 1:
    globals()[sys.argv[1]]()
world.Barrier()
print("PASSED")
