"""Times opx::load beside NumPy. Each load has a process of its own, and the file is in the page cache."""

import json
import math
import os
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROUNDS = 9
NUMPY = """
import sys, time, numpy as np
start = time.perf_counter()
x = np.load(sys.argv[1]) if sys.argv[1].endswith("npy") else np.loadtxt(sys.argv[1], delimiter=",")
print(time.perf_counter() - start, x.sum(), open("/proc/self/status").read())
"""


class Load(NamedTuple):
    seconds: float
    total: float
    peak_bytes: int


def measure(*command: str | Path) -> Load:
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("OPX_", "MALLOC_"))
    }
    words = subprocess.run(command, check=True, capture_output=True, text=True, env=variables).stdout.split()
    return Load(float(words[0]), float(words[1]), 1024 * int(words[words.index("VmHWM:") + 1]))


def write_npy(path: Path, size: int) -> Path:
    np.save(path, np.random.default_rng(1).random(size // 8))
    return path


def write_safetensors(path: Path, values: np.ndarray, count: int) -> Path:
    header, end = {}, 0
    for index, part in enumerate(np.array_split(values, count)):
        offsets = [end, end + part.nbytes]
        header[f"layer.{index}"] = {"dtype": "F64", "shape": [part.size], "data_offsets": offsets}
        end += part.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)  # The safetensors library pads its headers in this way.
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        values.tofile(file)
    return path


def write_csv(path: Path, size: int, style: str) -> Path:
    np.savetxt(path, np.random.default_rng(1).normal(50, 100, (5000, 20)), style, ",")
    block = path.read_bytes()
    path.write_bytes(block * round(size / len(block)))
    return path


def print_row(name: str, values: list[float], target: str) -> None:
    low, median, high = statistics.quantiles(values)
    print(f"| {name} | {median:.2f} | {low:.2f} to {high:.2f} | {target} |", flush=True)


def race(program: str, name: str, large: Path, small: Path, target: str) -> None:
    rounds = [
        (measure(program, large), measure(sys.executable, "-c", NUMPY, large), measure(program, small))
        for _ in range(ROUNDS)
    ]
    if not all(math.isclose(ours.total, theirs.total) for ours, theirs, _ in rounds):
        sys.exit(f"{name}: opx and NumPy read different values")
    size = large.stat().st_size
    tenth = size / small.stat().st_size / 10
    print_row(
        f"{name}: NumPy's time over opx's",
        [theirs.seconds / ours.seconds for ours, theirs, _ in rounds],
        target,
    )
    print_row(
        f"{name}: time over that of a tenth",
        [ours.seconds / less.seconds / tenth for ours, _, less in rounds],
        "about 10",
    )
    memory_target = "at most 1.1" if large.suffix == ".npy" else "none"
    print_row(
        f"{name}: peak memory over the file's size",
        [ours.peak_bytes / size for ours, _, _ in rounds],
        memory_target,
    )


def race_safetensors(program: str, folder: Path, mebibytes: int) -> None:
    npy = write_npy(folder / "a.npy", mebibytes << 20)
    for count in (1, 100):
        tensors = write_safetensors(folder / "a.safetensors", np.load(npy), count)
        rounds = [(measure(program, npy), measure(program, tensors)) for _ in range(ROUNDS)]
        name = f"{mebibytes} MiB .safetensors of {count}"
        if not all(math.isclose(plain.total, named.total) for plain, named in rounds):
            sys.exit(f"{name}: the two files gave different values")
        ratios = [plain.seconds / named.seconds for plain, named in rounds]
        print_row(f"{name}: opx's time for .npy over that for this", ratios, "about 1")


def main() -> None:
    program = sys.argv[1]
    print(f"NumPy {np.__version__}\n\n| measure | median | quartiles | target |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        race(
            program,
            "1 GiB .npy",
            write_npy(folder / "a.npy", 2**30),
            write_npy(folder / "b.npy", 2**30 // 10),
            "at least 1",
        )
        for mebibytes in (100, 1024):
            race_safetensors(program, folder, mebibytes)
        for style in ("%.6g", "%.18e", "%d"):
            large, small = (
                write_csv(folder / "a.csv", 10**8, style),
                write_csv(folder / "b.csv", 10**7, style),
            )
            race(program, f"100 MB CSV of `{style}`", large, small, "at least 2")


if __name__ == "__main__":
    main()
