"""The HTML report in a real browser."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from chromium import Chromium, Json

MARKUP = "</script></title><img src=x onerror=console.error(1)>\"'&amp;`<b>`{}"
SITES = "[...document.querySelectorAll('section')].find(s => s.firstChild.textContent == 'Sites')"


def every_list() -> Json:
    return json.loads(Path(__file__).with_name("every-list.json").read_text())


def shared_helper() -> Json:
    return json.loads(Path(__file__).with_name("shared-helper.json").read_text())


def with_markup(value: Json) -> Json:
    """Adds markup to every text."""
    if isinstance(value, dict):
        return {key: item if key == "format" else with_markup(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_markup(item) for item in value]
    return value + MARKUP if isinstance(value, str) else value


class Page(unittest.TestCase):
    scratch: Path
    browser: Chromium

    @classmethod
    def setUpClass(cls) -> None:
        program = shutil.which("chromium")
        if program is None:
            raise unittest.SkipTest("there is no chromium on the PATH")
        cls.scratch = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.scratch, ignore_errors=True)
        cls.browser = Chromium(program, cls.scratch)
        cls.addClassCleanup(cls.browser.close)

    def render(self, report: Json) -> Path:
        page = self.scratch / f"{self.id()}.html"
        subprocess.run([os.environ["RENDER"], page], input=json.dumps(report), text=True, check=True)
        return page

    def texts(self, selector: str, root: str = "document") -> Json:
        return self.browser.value(f"[...{root}.querySelectorAll('{selector}')].map(e => e.textContent)")

    def test_leads_with_the_findings_and_logs_nothing(self) -> None:
        self.browser.open(self.render(every_list()))
        self.assertEqual(self.texts("h2")[0], "Findings")
        self.assertEqual(self.texts(".finding .where")[:3], ["solver.cpp:72", "solver.cpp:41", "main.cpp:25"])
        self.assertEqual(self.texts(".source code")[1], "u = u + flux.transpose();")
        self.assertEqual(
            self.texts("details:not([open]) summary"),
            [
                "1 flagged site has no sure saving (TAD_STRIDED_ACCESS)",
                "1 flagged site wasn't priced (TAD_NON_EWS_ACCESS)",
            ],
        )
        self.assertEqual(self.browser.value("performance.getEntriesByType('resource').length"), 0)
        self.assertEqual(self.browser.console(), [])

    def test_the_console_shows_a_script_that_throws_and_what_the_policy_refuses(self) -> None:
        page = self.render(every_list())
        page.write_text(page.read_text().replace("</body>", "<script>window.ran = true</script></body>"))
        self.browser.open(page)
        self.assertIn("Content Security Policy", "".join(self.browser.console()))
        self.assertIsNone(self.browser.value("window.ran"))
        page.write_text("<!doctype html><script>no_such_function()</script>")
        self.browser.open(page)
        self.assertIn("no_such_function", "".join(self.browser.console()))

    def test_sorts_by_value_both_ways_with_blanks_last(self) -> None:
        self.browser.open(self.render(every_list()))

        def sorted_by(title: str) -> Json:
            column = self.texts("th", SITES).index(title)
            self.browser.value(f"{SITES}.querySelectorAll('button')[{column}].click()")
            return self.texts(f"td:nth-child({column + 1})", SITES)

        calls = sorted(site["calls"] for site in every_list()["sites"])
        self.assertEqual(sorted_by("calls"), [str(count) for count in reversed(calls)])
        self.assertEqual(sorted_by("calls"), [str(count) for count in calls])
        self.assertEqual(sorted_by("op"), sorted(site["op"] for site in every_list()["sites"]))
        self.assertEqual(sorted_by("lost")[:3], ["250 ms", "30.0 ms", ""])
        self.assertEqual(sorted_by("lost")[:3], ["30.0 ms", "250 ms", ""])
        self.assertEqual(self.browser.console(), [])

    def test_markup_in_any_text_stays_text(self) -> None:
        self.browser.open(self.render(with_markup(every_list())))
        self.assertEqual(self.browser.value("document.querySelectorAll('img, [onerror], b b').length"), 0)
        self.assertEqual(self.browser.value("document.scripts.length"), 1)
        self.assertEqual(self.browser.value("document.title"), f"opx profile: heat{MARKUP}")
        self.assertIn(f"u = u * gain;{MARKUP}", self.texts(".source code"))
        self.assertIn(f"in residual{MARKUP}", self.texts(".finding small"))
        self.assertIn(f"diffuse{MARKUP}", self.texts(".tree td"))
        self.assertEqual(
            self.browser.value("document.querySelector('.where').title"),
            f"/srv/heat/src/solver.cpp{MARKUP}:72 in residual{MARKUP}",
        )
        self.assertEqual(self.browser.console(), [])

    def test_charts_are_to_scale(self) -> None:
        self.browser.open(self.render(every_list()))
        spent, lost, second = self.browser.value(
            "[...document.querySelectorAll('.bars rect')].slice(0, 3).map(e => e.getBBox().width)"
        )
        self.assertAlmostEqual(lost / (spent + lost), 250 / 400, places=2)
        self.assertAlmostEqual(second / (spent + lost), 200 / 400, places=2)
        # The first range climbs to 1e36. f16 spans 12.04 orders of magnitude, up to 10^4.82.
        top, f16_max, f16_min = self.browser.value(
            "[...document.querySelector('.range').querySelectorAll('.top, .limit')].map(e => e.getBBox().y)"
        )
        self.assertAlmostEqual((f16_max - top) / (f16_min - f16_max), (36 - 4.82) / 12.04, places=1)

    def test_the_flame_graph_is_to_scale_and_zooms(self) -> None:
        self.browser.open(self.render(with_markup(shared_helper())))
        self.assertEqual(self.browser.value("document.querySelectorAll('img, [onerror], b b').length"), 0)
        self.browser.open(self.render(shared_helper()))

        def shares_of_ops() -> Json:
            shares = "[...document.querySelectorAll('.flame .op')].map(e => e.width.baseVal.valueAsString)"
            return [float(share.rstrip("%")) for share in self.browser.value(shares)]

        click = "document.querySelector('.flame .region').dispatchEvent(new Event('click'))"
        self.assertEqual(shares_of_ops(), [30, 20, 25, 25])
        self.browser.value(click)
        self.assertEqual(shares_of_ops(), [60, 40, 0, 0])
        self.browser.value(click)
        self.assertEqual(shares_of_ops(), [30, 20, 25, 25])
        self.assertEqual(self.browser.console(), [])

    def test_fits_a_narrow_window_and_has_a_dark_side(self) -> None:
        page = self.render(with_markup(every_list()))
        backgrounds = set()
        for scheme in ("light", "dark"):
            self.browser.open(page, width=360, scheme=scheme)
            self.assertLessEqual(self.browser.value("document.documentElement.scrollWidth"), 360)
            backgrounds.add(self.browser.value("getComputedStyle(document.body).backgroundColor"))
        self.assertEqual(len(backgrounds), 2)
