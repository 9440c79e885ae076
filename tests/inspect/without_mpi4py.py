"""Rank 1 sleeps, in any version of Python. The handle is MPICH's."""
import ctypes
import os
import time

WORLD = 0x44000000
mpi = ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL)


class Grid:
    def __init__(self, rank):
        for _ in range(rank):
            time.sleep(600)  # __init__


def größen(rank):
    yield Grid(rank)  # größen


mpi.MPI_Init(None, None)
with open("pid." + os.environ["PMI_RANK"], "w") as file:
    file.write(str(os.getpid()))
list(größen(int(os.environ["PMI_RANK"])))  # <module>
mpi.MPI_Barrier(WORLD)
