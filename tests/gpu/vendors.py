"""Asks each vendor's runtime which GPUs it has."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from driver import gpus_of as cuda_gpus


def hip_gpus(hip: ctypes.CDLL) -> str:
    count, version = ctypes.c_int(), ctypes.c_int()
    if hip.hipGetDeviceCount(ctypes.byref(count)) != 0 or count.value == 0:
        return ""
    names = [ctypes.create_string_buffer(256) for _ in range(count.value)]
    for ordinal, name in enumerate(names):
        hip.hipDeviceGetName(name, len(name) - 1, ordinal)
    hip.hipRuntimeGetVersion(ctypes.byref(version))
    return (f"{', '.join(name.value.decode(errors='replace') for name in names)}; "
            f"HIP {version.value // 10_000_000}.{version.value // 100_000 % 100}")


class DeviceProperties(ctypes.Structure):
    _fields_ = [("stype", ctypes.c_uint32), ("next", ctypes.c_void_p), ("unread", ctypes.c_byte * 96),
                ("name", ctypes.c_char * 256)]


def level_zero_gpus(loader: ctypes.CDLL) -> str:
    gpus_only, device_properties = 1, 3
    count, driver, devices = ctypes.c_uint32(1), ctypes.c_void_p(), (ctypes.c_void_p * 64)()
    if loader.zeInit(gpus_only) != 0 or loader.zeDriverGet(ctypes.byref(count), ctypes.byref(driver)) != 0:
        return ""
    count.value = len(devices)
    if not driver or loader.zeDeviceGet(driver, ctypes.byref(count), devices) != 0 or count.value == 0:
        return ""
    names = []
    for device in devices[:count.value]:
        properties = DeviceProperties(device_properties)
        loader.zeDeviceGetProperties(ctypes.c_void_p(device), ctypes.byref(properties))
        names.append(properties.name.decode(errors="replace"))
    return f"{', '.join(names)}; Level Zero"


@dataclass(frozen=True)
class Vendor:
    name: str  # as in MPIMEDIC_TEST_VENDOR
    libraries: tuple[str, ...]  # any will do, and the simulator is the first
    gpus_of: Callable[[ctypes.CDLL], str]
    folder: str = ""  # where the runtime is installed without the loader's knowing

    def real_gpus(self) -> str:
        """Their names, or nothing. The simulator does not count, also not beneath a real loader."""
        for library in (*self.libraries, *(os.path.join(self.folder, name) for name in self.libraries)):
            try:
                runtime = ctypes.CDLL(library)
            except OSError:
                continue
            gpus = self.gpus_of(runtime)
            return "" if gpus.startswith("Simulated") else gpus
        return ""

    def simulated_gpus(self, build: Path) -> str:
        return self.gpus_of(ctypes.CDLL(str(build / "sim" / self.libraries[0])))


VENDORS = {vendor.name: vendor for vendor in (
    Vendor("nvidia", ("libcuda.so.1",), cuda_gpus),
    Vendor("amd", ("libamdhip64.so.6", "libamdhip64.so.7", "libamdhip64.so.5"), hip_gpus,
           os.path.join(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib")),
    Vendor("intel", ("libze_loader.so.1",), level_zero_gpus),
)}
