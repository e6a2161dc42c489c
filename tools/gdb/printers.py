"""gdb's pretty-printers for opx. gdb loads this file with the library, as libopx.so.VERSION-gdb.py.

They only read memory, so they work on a core file too. array/debug_offsets.cpp says where the fields are.
Auto-loaded scripts share one namespace, so the names here start with "opx".
"""

import itertools
import math
import struct
from collections.abc import Iterator
from typing import Any

import gdb

# The order is that of opx::DType. Each dtype has its code for the module `struct`.
OPX_DTYPES = (
    ("bool", "?"),
    ("u8", "B"),
    ("u16", "H"),
    ("u32", "I"),
    ("u64", "Q"),
    ("i8", "b"),
    ("i16", "h"),
    ("i32", "i"),
    ("i64", "q"),
    ("f16", "e"),
    ("bf16", "H"),
    ("f32", "f"),
    ("f64", "d"),
    ("c64", "ff"),
    ("c128", "dd"),
    ("utf8", "QQ"),
)
OPX_MAX_RANK = 32
OPX_MOST_TEXT_BYTES = 200


def opx_read(address: int, code: str) -> tuple[Any, ...]:
    return struct.unpack(code, gdb.selected_inferior().read_memory(address, struct.calcsize(code)))


def opx_offsets() -> dict[str, int]:
    table = int(gdb.parse_and_eval("(unsigned long) &_ZN3opx6detail13debug_offsetsE"))
    rows = (opx_read(address, "24sq") for address in itertools.count(table, struct.calcsize("24sq")))
    return {name.rstrip(b"\0").decode(): at for name, at in itertools.takewhile(lambda row: row[0][0], rows)}


def opx_device_name(kind: int, index: int) -> str:
    return f"cuda:{index}" if kind else "cpu"


def opx_float(number: float) -> gdb.Value:
    return gdb.Value(struct.pack("f", number), gdb.lookup_type("float"))


def opx_bfloat16(bits: int) -> gdb.Value:
    return gdb.Value(struct.pack("I", bits << 16), gdb.lookup_type("float"))


def opx_element(address: int, dtype: str, code: str) -> object:
    first, *others = opx_read(address, code)
    if dtype == "utf8":
        # libstdc++'s string_view holds the length, and then the address.
        (text,) = opx_read(others[0], f"{min(first, OPX_MOST_TEXT_BYTES)}s") if first else (b"",)
        return repr(text.decode(errors="replace")) + ("..." if first > OPX_MOST_TEXT_BYTES else "")
    if others:
        digits = 9 if dtype == "c64" else 17
        return f"{first:.{digits}g}{others[0]:+.{digits}g}j"
    if dtype == "bf16":
        return opx_bfloat16(first)
    return opx_float(first) if dtype in ("f16", "f32") else first


def opx_dims_at(address: int, offsets: dict[str, int]) -> list[int]:
    # A vector starts with the addresses of its first element and of its end.
    first, end = opx_read(address + offsets["dims.spilled"], "QQ")
    count = (end - first) // 8
    if count == 0:
        first = address + offsets["dims.inline"]
        (count,) = opx_read(address + offsets["dims.inline_size"], "Q")
    if not 0 <= count <= OPX_MAX_RANK:
        raise ValueError("too many entries")
    return list(opx_read(first, f"{count}q"))


class OpxText:
    """Prints a value as the given text."""

    def __init__(self, text: object) -> None:
        self._text = text

    def to_string(self) -> object:
        return self._text


class OpxElements(OpxText):
    """Prints an array's elements in row-major order. gdb asks for as many as `set print elements` allows."""

    def __init__(
        self, text: str, first: int, dtype: tuple[str, str], shape: list[int], strides: list[int]
    ) -> None:
        super().__init__(text)
        self._first, self._dtype, self._shape, self._strides = first, dtype, shape, strides

    def display_hint(self) -> str:
        return "array"

    def children(self) -> Iterator[tuple[str, object]]:
        size = struct.calcsize(self._dtype[1])
        for position in range(math.prod(self._shape)):
            index = [position // math.prod(self._shape[i + 1 :]) % n for i, n in enumerate(self._shape)]
            offset = sum(i * stride for i, stride in zip(index, self._strides, strict=True))
            yield str(index), opx_element(self._first + offset * size, *self._dtype)


def opx_array_printer(value: gdb.Value) -> OpxText:
    state = int(value["state_"])
    if state == 0:
        return OpxText("no array")
    offsets = opx_offsets()

    def field(base: int, name: str, code: str) -> int:
        return int(opx_read(base + offsets[name], code)[0])

    dtype = OPX_DTYPES[field(state, "state.dtype", "B")]
    if field(state, "state.is_traced", "?"):
        return OpxText(f"{dtype[0]} placeholder of fuse")
    shape = opx_dims_at(state + offsets["state.shape"], offsets)
    strides = opx_dims_at(state + offsets["state.strides"], offsets)
    if len(shape) != len(strides) or min(shape, default=0) < 0:
        raise ValueError("no layout")
    device = opx_device_name(*opx_read(state + offsets["state.device"], "ii"))
    text = f"{dtype[0]}{shape} on {device}, strides {strides}"
    if field(state, "state.read_only", "?"):
        text += ", read-only"
    if field(state, "state.is_sharded", "?"):
        return OpxText(f"{text}, sharded")

    # A shared_ptr starts with the address of its object.
    buffer = field(state, "state.buffer", "Q")
    if buffer == 0 or 0 in shape:
        return OpxText(text)
    cycle = field(buffer, "buffer.cycle", "Q")
    if cycle and not field(cycle, "cycle.is_open", "?"):
        return OpxText(f"{text}, its workspace's scope has ended")
    if field(buffer, "buffer.device", "i"):
        return OpxText(f"{text}, elements on the GPU")
    address = field(buffer, "buffer.address", "Q")
    if address == 0:
        return OpxText(f"{text}, compressed")
    first = address + field(state, "state.offset", "q") * struct.calcsize(dtype[1])
    return OpxElements(text, first, dtype, shape, strides)


def opx_printer(value: gdb.Value) -> OpxText | None:
    try:
        match value.type.strip_typedefs().tag:
            case "opx::Array":
                return opx_array_printer(value)
            case "opx::Dims" if value.address is not None:
                return OpxText(str(opx_dims_at(int(value.address), opx_offsets())))
            case "opx::Device":
                return OpxText(opx_device_name(int(value["kind_"]), int(value["index_"])))
            case "opx::Site":
                return OpxText(f"{value['file'].string(errors='replace')}:{int(value['line'])}")
            case "opx::Float16":
                return OpxText(opx_float(*struct.unpack("e", struct.pack("H", int(value["bits"])))))
            case "opx::BFloat16":
                return OpxText(opx_bfloat16(int(value["bits"])))
    except (gdb.error, IndexError, OverflowError, ValueError):
        # The variable isn't constructed yet, or is optimised out, so gdb shows its raw fields.
        pass
    return None


# With `source`, there is no current library, and the printer is registered for the whole session.
(gdb.current_objfile() or gdb).pretty_printers.append(opx_printer)
