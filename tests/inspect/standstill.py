"""standstill.py WAY: as standstill.c, and with ways to fail."""
import ctypes
import os
import sys
import threading
import time
from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD


def doze() -> None:
    while world.rank == 1:
        time.sleep(600)  # doze


def relock() -> None:
    lock = threading.Lock()
    for _ in range(1 + world.rank):
        lock.acquire()  # relock


def give_up() -> None:
    if world.rank == 1:
        raise KeyError("steam")


def crash() -> None:
    if world.rank == 1:
        ctypes.string_at(0)  # crash


def send_gpu_buffer() -> None:
    from device_array import DeviceArray, start_gpu
    start_gpu()
    if world.rank == 1:
        world.Send(DeviceArray([1, 2]), 0)  # send_gpu_buffer


def exchange() -> None:
    while not world.allreduce(Path("go").exists()):
        time.sleep(0.01)


def create_alone() -> None:
    import h5py
    with h5py.File("data.h5", "w", driver="mpio", comm=world) as file:
        if world.rank == 1:
            file.create_dataset("field", (1000,), dtype="f8")  # create_alone
            file.flush()  # flush_alone
        world.Barrier()


def create_together() -> None:
    import h5py
    with h5py.File("data.h5", "w", driver="mpio", comm=world) as file:
        field = file.create_dataset("field", (1000,), dtype="f8")
        while not world.allreduce(Path("go").exists()):
            field[world.rank] += 1
            file.flush()


world.Barrier()
Path(f"pid.{world.rank}").write_text(str(os.getpid()))
globals()[sys.argv[1]]()  # dispatch
world.Barrier()  # barrier
print("PASSED")
