"""Helpers for the tests of the `opx` command."""

import json
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from harness import ProjectTest, build_fact, run

ABORTED = 134
Done = subprocess.CompletedProcess[str]
Report = dict[str, Any]


def opx(*words: str | Path, status: int = 0, **env: str) -> Done:
    # Idle workers would only spin.
    return run(build_fact("OPX"), *words, env={"OMP_NUM_THREADS": "1", **env}, status=status)


def python(code: str) -> list[str]:
    """The command for a script that has blas_calls.py's names."""
    return [sys.executable, "-BS", "-c", "from blas_calls import *\n" + textwrap.dedent(code)]


def calls_in(report: Report) -> dict[str, int]:
    calls: Counter[str] = Counter()
    for row in report["blas"]:
        calls[row["routine"]] += row["calls"]
    return dict(calls)


class ToolTest(ProjectTest):
    def profile(self, *program: str | Path, status: int = 0, **env: str) -> tuple[Report, Done]:
        file = self.scratch / "report.json"
        done = opx("run", "--report", file, "--", *program, status=status, **env)
        return json.loads(file.read_text()), done

    def assert_refused(self, reason: str, *words: str | Path, **env: str) -> None:
        self.assertRegex(opx(*words, status=2, **env).stderr, reason)

    def constant_column(self) -> Path:
        table = self.scratch / "constant.csv"
        table.write_text("1,5\n2,5\n4,5\n")
        return table
