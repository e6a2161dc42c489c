"""The example and its tour, as ./dev run shows them."""

import json
import re
import shutil
from pathlib import Path

from harness import PLANTED_ANSWER, SOURCE, ProjectTest, build_fact, run


def outliers() -> Path:
    return Path(build_fact("BUILD")) / "examples/outliers"


def site_of(file: str, code: str) -> str:
    lines = (SOURCE / "examples" / file).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if code in line)
    return f"{file}:{number}"


def site_of_division() -> str:
    return site_of("outliers.cpp", "/ opx::stddev") + " "


class Example(ProjectTest):
    def sample(self, name: str) -> Path:
        path = SOURCE.parent / "shared/samples/tables" / name
        if not path.exists():
            self.skipTest(f"{path} is absent")
        return path

    def test_finds_planted_outliers(self) -> None:
        done = run(outliers(), self.planted_table())
        self.assertEqual((done.stdout, done.stderr), (PLANTED_ANSWER, ""))

    def test_gives_numpys_answer_for_wine(self) -> None:
        self.assertEqual(run(outliers(), self.sample("wine.npy")).stdout, "farthest row 121, outliers 5\n")

    def test_panics_at_the_division_for_digits(self) -> None:
        done = run(outliers(), self.sample("digits.npy"), env={"OPX_MODE": "nan_panic"}, status=1)
        self.assertEqual(done.stdout, "")
        # The table has 3 constant columns.
        self.assertIn(f"P.A.N.I.C.! Op.Z() contains {1797 * 3} NaN value(s)", done.stderr)
        self.assertIn(site_of_division(), done.stderr)

    def test_report_has_the_planted_faults(self) -> None:
        files = [self.scratch / "report.txt", self.scratch / "report.json"]
        run(outliers().with_name("faults"), env={"OPX_REPORT": ",".join(map(str, files)), "OPX_THREADS": "1"})
        findings = re.findall(r"\d\. (faults.cpp:\d+)", files[0].read_text())
        self.assertIn(site_of("faults.cpp", ".at<"), findings)
        report = json.loads(files[1].read_text())
        # Whether the layout surely loses time depends on the machine, so only its flag is checked.
        (flagged,) = (site for site in report["sites"] if "MIXED_ORDER" in site["penalties"])
        self.assertEqual(f"faults.cpp:{flagged['line']}", site_of("faults.cpp", "transpose()"))
        (access,) = report["element_access"]
        self.assertEqual((access["calls"], access["source"]), (1024**2, "total += field.at<float>({i, j});"))

    def test_panic_names_the_planted_overflow(self) -> None:
        overflow, division = site_of("faults.cpp", "opx::exp("), site_of("faults.cpp", "damped / sums")
        message = run(outliers().with_name("faults"), env={"OPX_MODE": "nan_panic"}, status=1).stderr
        self.assertRegex(message, rf"\n  at .*{division} ")
        self.assertRegex(message, rf"\n  source .* first made by exp at .*{overflow}\n")
        self.assertRegex(message, rf"\n +main \({site_of('faults.cpp', '= shares_of(')}\)")

    def test_explains_a_wrong_call(self) -> None:
        self.assertIn("usage:", run(outliers(), status=2).stderr)
        self.assertIn("absent.npy", run(outliers(), self.scratch / "absent.npy", status=1).stderr)

    def test_tour_shows_the_answer_a_panic_and_findings_on_one_screen(self) -> None:
        for program in ("outliers", "faults", "make_tables"):
            shutil.copy(outliers().with_name(program), self.scratch)
        # The caller's own settings must not spoil the tour.
        tour = run(SOURCE / "examples/tour.sh", self.scratch, env={"OPX_PANIC": "abort"}).stdout
        answer, panic, findings = tour.split("\n$ ")[1:]
        self.assertIn("farthest row 4242, outliers 3\n", answer)
        self.assertIn("P.A.N.I.C.!", panic)
        self.assertIn(site_of_division(), panic)
        self.assertIn(site_of("faults.cpp", ".at<"), findings)
        page = self.scratch / "faults.html"
        self.assertIn(str(page), findings)
        self.assertIn("<html", page.read_text())
        self.assertLessEqual(len(tour.splitlines()), 30)

        (self.scratch / "faults").write_text("#!/bin/sh\necho the reason; exit 3\n")
        self.assertIn("the reason", run(SOURCE / "examples/tour.sh", self.scratch, status=1).stderr)
