"""Runs the bundle's programs on whatever machine it has come to, with the libraries found there."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

GLIBC = re.compile(r"(ld-linux|lib(c|m|mvec|dl|rt|pthread)\.so)")
# The machine's own copies go first if they will do, since its Python and tools may need newer ones than ours.
COMPILER_RUNTIME = ("libstdc++.so.6", "libgcc_s.so.1")


def loaded_libraries(ldd_output: str) -> dict[str, Path | None]:
    found = re.findall(r"^\s*(\S+) => (?:not found|(.+) \(0x\w+\))$", ldd_output, re.MULTILINE)
    return {name: Path(path) if path else None for name, path in found}


def toolkits() -> list[Path]:
    """Python's wheels go first: PyTorch shares a process with opx, and was built against those."""
    wheels = [Path(folder) / "nvidia" / "cu13" for folder in sys.path if folder]
    named = [Path(home) for name in ("CUDA_HOME", "CUDA_PATH") if (home := os.environ.get(name))]
    return [folder for folder in (*wheels, *named, Path("/usr/local/cuda")) if folder.is_dir()]


def find_sanitizer() -> str | None:
    folders = [str(toolkit / name) for toolkit in toolkits() for name in ("bin", "compute-sanitizer")]
    return shutil.which("compute-sanitizer", path=os.pathsep.join([*os.get_exec_path(), *folders]))


@dataclass(frozen=True)
class Ended:
    # The status is None if the command was cut off.
    status: int | None
    output: str

    @property
    def how(self) -> str:
        if self.status is None:
            return "was cut off"
        return f"exited with {self.status}" if self.status >= 0 else f"died of signal {-self.status}"


class Log:
    """A log of bounded size, so that it can be brought back from a remote machine."""

    MOST_CHARACTERS = 4_000_000
    MOST_FOR_A_COMMAND = 60_000

    def __init__(self, path: Path) -> None:
        self._path = path
        self._characters_left = self.MOST_CHARACTERS
        self._lock = threading.Lock()
        path.write_text("")

    def add(self, command: Sequence[str | Path], ended: Ended, seconds: float) -> None:
        output, half = ended.output, self.MOST_FOR_A_COMMAND // 2
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            if self._characters_left <= 0:
                output = "[the log is full]"
            elif len(output) > 2 * half:
                output = f"{output[:half]}\n[some is left out]\n{output[-half:]}"
            self._characters_left -= len(output)
            file.write(
                f"$ {' '.join(map(str, command))}\n{output}\n[it {ended.how} after {seconds:.1f} s]\n\n"
            )


class Machine:
    def __init__(self, archive: Path, scratch: Path) -> None:
        self.folder = scratch
        self.programs = scratch / "bin"
        self.kernel_cache = scratch / "cache"
        self.interrupted = False
        with tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has had it since 3.11.4.
            tar.extractall(scratch)

        given = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if folder]
        nvidia = [toolkit / name for toolkit in toolkits() for name in ("lib64", "lib")]
        library_path = [scratch / "lib", *given, *(folder for folder in nvidia if folder.is_dir())]
        # Settings of opx's and GoogleTest's that the user has would change what is tested.
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("OPX_", "GTEST_"))},
            "LD_LIBRARY_PATH": os.pathsep.join(map(str, library_path)),
            "OPX_CACHE_DIR": str(self.kernel_cache),
            "OPX_TEST_NEEDS_GPU": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUTF8": "1",
        }
        if "not found" in self.run(["ldd", *self.programs.iterdir()], time.monotonic() + 10).output:
            self.environment["LD_LIBRARY_PATH"] = os.pathsep.join(
                map(str, [scratch / "runtime", *library_path])
            )

    def has_time(self, deadline: float) -> bool:
        return not self.interrupted and time.monotonic() < deadline

    def run(self, command: Sequence[str | Path], deadline: float, log: Log | None = None) -> Ended:
        """Whatever the command has started ends with it, at the deadline at the latest."""
        start = time.monotonic()
        with tempfile.TemporaryFile(dir=self.folder) as output:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=self.folder,
                    env=self.environment,
                    start_new_session=True,
                )
            except OSError as error:
                return Ended(127, str(error))
            while (status := process.poll()) is None and self.has_time(deadline):
                time.sleep(0.02)
            # A process that is stuck in the driver may outlive even this.
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(2)
            output.seek(0)
            ended = Ended(status, output.read().decode(errors="replace"))
        if log:
            log.add(command, ended, time.monotonic() - start)
        return ended
