"""An array of ints in device memory, which mpi4py sees as it sees one of CuPy's."""

import ctypes
from collections.abc import Sequence

_driver = ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    result = getattr(_driver, name)(*arguments)
    if result != 0:
        raise RuntimeError(f"{name} returned {result}")


def start_gpu() -> None:
    context = ctypes.c_void_p()
    _call("cuInit", 0)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    _call("cuCtxSetCurrent", context)


class DeviceArray:
    def __init__(self, values: Sequence[int]) -> None:
        self._host_type = ctypes.c_int32 * len(values)
        self._bytes = ctypes.c_size_t(ctypes.sizeof(self._host_type))
        self._address = ctypes.c_void_p()
        _call("cuMemAlloc_v2", ctypes.byref(self._address), self._bytes)
        _call("cuMemcpyHtoD_v2", self._address, self._host_type(*values), self._bytes)
        _call("cuStreamSynchronize", None)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (len(values),),
            "typestr": "<i4",
            "data": (self._address.value, False),
        }

    def values(self) -> list[int]:
        host = self._host_type()
        _call("cuMemcpyDtoH_v2", host, self._address, self._bytes)
        return list(host)
