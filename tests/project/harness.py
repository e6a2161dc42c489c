"""Helpers for the tests of the project. CMakeLists.txt passes the build's facts in PROJECT_* variables."""

import os
import random
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
JOBS = len(os.sched_getaffinity(0))
PLANTED_ANSWER = "farthest row 421, outliers 3\n"
# The signal of examples/tutorial.cpp has a variance of 5, and its noise one of 1.
TUTORIAL_ANSWER = r"R\^2 = 0\.8[1-6]?\n\Z"


def build_fact(name: str) -> str:
    return os.environ[f"PROJECT_{name}"]


def run(
    *command: str | Path, env: Mapping[str, str] | None = None, status: int = 0
) -> subprocess.CompletedProcess[str]:
    """Runs a command with `env` as its only OPX_* variables, and fails unless it exits with `status`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OPX_", "GIT_"))}
    done = subprocess.run(command, env={**inherited, **(env or {})}, capture_output=True, text=True)
    if done.returncode != status:
        words = " ".join(map(str, command))
        raise AssertionError(
            f"{words}\nexited with {done.returncode}, not {status}\n{done.stdout}{done.stderr}"
        )
    return done


class ProjectTest(unittest.TestCase):
    """Gives each test a scratch folder outside the checkout."""

    def setUp(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="opx-"))
        self.addCleanup(shutil.rmtree, self.scratch)

    def need(self, program: str) -> str:
        return shutil.which(program) or self.skipTest(f"{program} isn't installed")

    def planted_table(self) -> Path:
        """The table of PLANTED_ANSWER: its noise lies within 4 deviations, and three rows beyond 12."""
        noise = random.Random(1)
        rows = [[noise.uniform(-1, 1) for _ in range(4)] for _ in range(1000)]
        rows[7][0], rows[421][1], rows[999][3] = 8, -15, 10
        table = self.scratch / "planted.csv"
        table.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        return table
