"""gives_up.py WAY: rank 1 ends on an exception, or only looks as if it did."""
import os
import sys
import threading
import traceback

from mpi4py import MPI

world = MPI.COMM_WORLD


def read_table() -> None:
    raise KeyError("steam")  # raises


def raise_beside_thread() -> None:
    print(f"READY {os.getpid()}.", flush=True)
    read_table()


def survive() -> None:
    try:
        read_table()
    except KeyError:
        traceback.print_exc()


def send_to_no_rank() -> None:
    world.Send(bytearray(4), dest=41)  # no rank


def allocate() -> None:
    bytearray(16 << 30)


if sys.argv[1] == "raise_beside_thread":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
world.Barrier()
if world.rank == 1:
    globals()[sys.argv[1]]()
world.Barrier()
print("PASSED")
