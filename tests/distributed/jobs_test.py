"""Runs whole jobs under the launcher, and checks their answers, exit statuses and reports."""

import difflib
import json
import math
import os
import re
import struct
import subprocess
import unittest
from pathlib import Path

from harness import PLANTED_ANSWER, SOURCE, ProjectTest, build_fact, run


def launch(ranks: int, program: str, argument: str | Path, **env: str) -> subprocess.CompletedProcess[str]:
    command = [build_fact("LAUNCHER"), "-n", str(ranks), build_fact("PROGRAMS") + program, str(argument)]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=60)


def line_of(file: str, words: str) -> int:
    return next(n for n, line in enumerate((SOURCE / file).read_text().splitlines(), 1) if words in line)


class Jobs(ProjectTest):
    def npy(self, rows: list[list[float]]) -> Path:
        header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({len(rows)}, {len(rows[0])})}}\n"
        values = [value for row in rows for value in row]
        path = self.scratch / "table.npy"
        start = b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode()
        path.write_bytes(start + struct.pack(f"<{len(values)}d", *values))
        return path

    def planted_rows(self) -> list[list[float]]:
        return [list(map(float, line.split(","))) for line in self.planted_table().read_text().split()]

    def test_example_differs_in_five_lines_at_most(self) -> None:
        plain, sharded = (
            (SOURCE / "examples" / name).read_text().splitlines()
            for name in ("outliers.cpp", "mpi/outliers.cpp")
        )
        self.assertLessEqual(sum(line[0] == "+" for line in difflib.ndiff(plain, sharded)), 5)

    def test_example_gives_the_answer_on_any_number_of_ranks(self) -> None:
        table = self.npy(self.planted_rows())
        for ranks, file in [(1, table), (2, table), (3, table), (4, table), (3, self.planted_table())]:
            done = launch(ranks, "outliers", file)
            self.assertEqual((done.returncode, done.stdout, done.stderr), (0, PLANTED_ANSWER, ""))

    def test_example_takes_more_ranks_than_rows(self) -> None:
        self.assertEqual(
            launch(4, "outliers", self.npy([[1], [9], [2]])).stdout, "farthest row 1, outliers 0\n"
        )

    def test_every_rank_names_the_one_with_the_nan(self) -> None:
        rows = self.planted_rows()
        rows[600][1] = math.nan
        report = self.scratch / "report.json"
        done = launch(4, "outliers", self.npy(rows), OPX_MODE="all,nan_panic", OPX_REPORT=str(report))
        self.assertNotEqual(done.returncode, 0)
        site = f"outliers.cpp:{line_of('examples/mpi/outliers.cpp', 'opx::mean')} in main"
        self.assertEqual(len(re.findall(rf"{site}\n  on +rank 2 of 4 .*rows 500 to 749", done.stderr)), 4)
        merged = json.loads(report.read_text())
        self.assertEqual((merged["processes"], len(merged["panics"])), (4, 1))

    def test_a_panic_that_reaches_no_collective_ends_the_job(self) -> None:
        done = launch(3, "scenarios", "unheard", OPX_MODE="nan_panic")
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, r"rank 2 of 3 .*\n  first +z\[8\] = nan")

    def test_a_crash_after_a_panic_still_shows_its_line(self) -> None:
        done = launch(3, "scenarios", "crashes", OPX_MODE="nan_panic")
        self.assertRegex(
            done.stderr,
            rf"rank 2 panicked in sqrt .*:{line_of('tests/distributed/scenarios.cpp', 'y = opx')}",
        )

    def test_a_rank_that_fails_alone_ends_the_job(self) -> None:
        self.assertNotEqual(launch(3, "scenarios", "gives up").returncode, 0)

    def test_a_killed_rank_ends_the_job(self) -> None:
        self.assertNotEqual(launch(3, "scenarios", "killed").returncode, 0)

    def test_a_rank_that_leaves_early_is_an_error_on_the_others(self) -> None:
        done = launch(3, "scenarios", "leaves")
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(done.stderr.count("rank 2 has ended"), 2)

    def test_reports_merge_and_name_the_slowest_rank(self) -> None:
        names = ("all.json", "all.txt", "all.html", "%r.json")
        done = launch(3, "scenarios", "slow", OPX_REPORT=",".join(str(self.scratch / name) for name in names))
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        merged = json.loads((self.scratch / "all.json").read_text())
        spreads = {row["op"]: row for row in merged["spreads"]}
        self.assertEqual((spreads["sqrt"]["ranks"], spreads["sqrt"]["slowest_rank"]), (3, 2))
        self.assertEqual((spreads["sum"]["collectives"], spreads["sum"]["sent_bytes"]), (3, 3 * 2048))
        self.assertGreater(spreads["sum"]["wait_ns"], 2 * 400e6)
        self.assertCountEqual([row["rank"] for row in merged["ranks"]], range(3))
        for name in "all.txt", "all.html":
            self.assertIn("The slowest is rank 2.", (self.scratch / name).read_text())
        self.assertEqual(
            [row["rank"] for row in json.loads((self.scratch / "1.json").read_text())["ranks"]], [1]
        )

    def test_one_report_goes_to_stderr(self) -> None:
        self.assertEqual(launch(3, "scenarios", "plain", OPX_MODE="all").stderr.count("opx profile:"), 1)

    def test_example_builds_against_the_installed_component(self) -> None:
        if "mpich" in build_fact("PROGRAMS"):
            self.skipTest("only the default MPI's library is installed")
        cmake, prefix, build = build_fact("CMAKE"), self.scratch / "prefix", self.scratch / "build"
        for component in (), ("--component", "mpi"):
            run(cmake, "--install", build_fact("BUILD"), "--prefix", prefix, *component)
        run(cmake, "-S", SOURCE / "examples", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
        run(cmake, "--build", build, "--target", "outliers_mpi")
        (file,) = prefix.glob("**/opx_mpi.pc")
        env = {"PKG_CONFIG_PATH": str(file.parent)}
        flags = run(self.need("pkg-config"), "--cflags", "--libs", "opx_mpi", env=env).stdout.split()
        source = SOURCE / "examples/mpi/outliers.cpp"
        run(self.need("mpicxx"), "-std=c++20", source, "-o", build / "by_pkg_config", *flags)
        for program in ("outliers_mpi", "by_pkg_config"):
            done = run(build_fact("LAUNCHER"), "-n", "2", build / program, self.planted_table())
            self.assertEqual(done.stdout, PLANTED_ANSWER)


if __name__ == "__main__":
    unittest.main()
