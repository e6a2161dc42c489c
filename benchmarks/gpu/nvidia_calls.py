"""The driver, cuBLAS and cuSOLVER, called directly."""

import ctypes
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER = 0, 1
CUBLAS_OP_T = 1
CUDA_R_32F = 0

# NumPy has no bf16, so such an array holds its bits as integers.
TYPE_CODES = {"f32": "<f4", "f16": "<f2", "bf16": "<i2", "i64": "<i8"}


class Library:
    """Its functions give a status. ctypes passes a plain int as C's int, so wrap whatever is wider."""

    def __init__(self, file: str, older_file: str | None = None) -> None:
        try:
            self._library = ctypes.CDLL(file)
        except OSError:
            self._library = ctypes.CDLL(older_file or file)

    def __call__(self, function: str, *arguments: object) -> None:
        if status := self._library[function](*arguments):
            raise RuntimeError(f"{function} failed with status {status}")

    def make(self, function: str, *arguments: object) -> c_void_p:
        """Calls a function that returns a handle or an address through its first parameter."""
        made = c_void_p()
        self(function, byref(made), *arguments)
        return made

    def version(self, get_property: str) -> str:
        parts = [c_int(), c_int(), c_int()]
        for place, part in enumerate(parts):
            self(get_property, place, byref(part))
        return ".".join(str(part.value) for part in parts)


def cublas() -> Library:
    return Library("libcublas.so.13", "libcublas.so.12")


def cusolver() -> Library:
    return Library("libcusolver.so.12", "libcusolver.so.11")


def first_device() -> tuple[Library, c_int]:
    driver, device = Library("libcuda.so.1"), c_int()
    driver("cuInit", 0)
    driver("cuDeviceGet", byref(device), 0)
    return driver, device


def card_name() -> str | None:
    """Returns None if there is no card."""
    try:
        driver, device = first_device()
    except (OSError, RuntimeError):
        return None
    name = ctypes.create_string_buffer(256)
    driver("cuDeviceGetName", name, len(name), device)
    return name.value.decode()


def load_toolkit() -> None:
    Library("libnvrtc.so.13", "libnvrtc.so.12")
    cublas()
    cusolver()


@dataclass(frozen=True)
class DeviceArray:
    """Device memory in C order, which PyTorch and CuPy take with no copy."""

    address: int
    shape: tuple[int, ...]
    dtype: str = "<f4"

    @property
    def pointer(self) -> c_void_p:
        return c_void_p(self.address)

    @property
    def nbytes(self) -> int:
        return int(np.prod(self.shape)) * np.dtype(self.dtype).itemsize

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return {"version": 2, "data": (self.address, False), "shape": self.shape, "typestr": self.dtype}


class Card:
    """The first GPU, in the primary context, which opx, PyTorch and CuPy use too. Memory is never freed."""

    def __init__(self, stream: int) -> None:
        self.stream = stream
        self._driver, device = first_device()
        self._driver("cuCtxPushCurrent_v2", self._driver.make("cuDevicePrimaryCtxRetain", device))
        self._start, self._end = (self._driver.make("cuEventCreate", 0) for _ in range(2))

    def allocate(self, size: int) -> int:
        return self._driver.make("cuMemAlloc_v2", c_size_t(size)).value or 0

    def wait(self, stream: int) -> None:
        self._driver("cuStreamSynchronize", c_void_p(stream))

    def upload(self, values: NDArray[Any]) -> DeviceArray:
        array = DeviceArray(self.allocate(values.nbytes), values.shape, values.dtype.str)
        self._transfer("cuMemcpyHtoDAsync_v2", array.address, values.ctypes.data, values.nbytes)
        return array

    def download(self, array: DeviceArray) -> NDArray[Any]:
        values = np.empty(array.shape, array.dtype)
        self._transfer("cuMemcpyDtoHAsync_v2", values.ctypes.data, array.address, values.nbytes)
        return values

    def _transfer(self, function: str, to: int, source: int, size: int) -> None:
        self._driver(function, c_void_p(to), c_void_p(source), c_size_t(size), c_void_p(self.stream))
        self.wait(self.stream)

    def queue_copy(self, to: int, source: DeviceArray, stream: int) -> None:
        self._driver(
            "cuMemcpyDtoDAsync_v2", c_void_p(to), source.pointer, c_size_t(source.nbytes), c_void_p(stream)
        )

    def poison(self, array: DeviceArray) -> None:
        """Fills the array with NaN or -1, which is no problem's answer."""
        self._driver("cuMemsetD8Async", array.pointer, 0xFF, c_size_t(array.nbytes), c_void_p(self.stream))
        self.wait(self.stream)

    def start_clock(self, stream: int) -> None:
        self._driver("cuEventRecord", self._start, c_void_p(stream))

    def stop_clock(self, stream: int) -> float:
        """Waits, and gives the device's seconds since start_clock."""
        self._driver("cuEventRecord", self._end, c_void_p(stream))
        self._driver("cuEventSynchronize", self._end)
        milliseconds = c_float()
        self._driver("cuEventElapsedTime", byref(milliseconds), self._start, self._end)
        return milliseconds.value / 1e3


class BareSyrk:
    """The lower triangle of a @ a.T in C order: to cuBLAS, the upper one of the transposed product."""

    def __init__(self, card: Card, a: DeviceArray, out: DeviceArray) -> None:
        self._cublas = cublas()
        handle = self._cublas.make("cublasCreate_v2")
        self._cublas("cublasSetStream_v2", handle, c_void_p(card.stream))
        n = a.shape[0]
        product = (CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T, n, n, byref(c_float(1)), a.pointer, n)
        self._arguments = (handle, *product, byref(c_float(0)), out.pointer, n)

    def __call__(self) -> None:
        self._cublas("cublasSsyrk_v2", *self._arguments)


class BarePotrf:
    """Factors in place, with the workspace ready. The other triangle is untouched, and `info` unread."""

    def __init__(self, card: Card, a: DeviceArray, fill_mode: int) -> None:
        self._cusolver = cusolver()
        handle = self._cusolver.make("cusolverDnCreate")
        self._cusolver("cusolverDnSetStream", handle, c_void_p(card.stream))
        parameters = self._cusolver.make("cusolverDnCreateParams")
        n = c_int64(a.shape[0])
        matrix = (handle, parameters, fill_mode, n, CUDA_R_32F, a.pointer, n, CUDA_R_32F)
        device_size, host_size = c_size_t(), c_size_t()
        self._cusolver("cusolverDnXpotrf_bufferSize", *matrix, byref(device_size), byref(host_size))
        on_device = c_void_p(card.allocate(max(device_size.value, 1)))
        on_host = ctypes.create_string_buffer(host_size.value)
        info = c_void_p(card.allocate(ctypes.sizeof(c_int)))
        self._arguments = (*matrix, on_device, device_size, on_host, host_size, info)

    def __call__(self) -> None:
        self._cusolver("cusolverDnXpotrf", *self._arguments)
