"""The first pages of the manual, followed as a reader would."""

import os
import re
import subprocess
from pathlib import Path

from harness import SOURCE, ProjectTest, build_fact, run

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
# Times and their shares differ between runs, and so do the widths of their columns.
MEASURED = re.compile(r"[\d.]+ (?:[num]?s)\b|<?\d+%")


def patched(text: str, diff: str) -> str:
    lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if line[0] != "+")
    new = "".join(line[1:] for line in lines if line[0] != "-")
    assert text.count(old) == 1, f"the program doesn't have these lines once:\n{old}"
    return text.replace(old, new)


def without_times(text: str) -> str:
    """A row of a report ends at its first time, since a later column is there only in some runs."""
    lines = ((line, MEASURED.search(line)) for line in text.splitlines())
    return "".join(f"{' '.join(line[: time.start()].split()) if time else line}\n" for line, time in lines)


def pattern_of(shown: str) -> str:
    """A line of three dots stands for any lines."""
    lines = without_times(shown).splitlines()
    return "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\n" for line in lines)


class Start(ProjectTest):
    def follow(self, page: Path) -> int:
        """Saves the page's files, applies its diffs and runs its commands. Returns how many it ran."""
        self.need("pkg-config")
        prefix = self.scratch / "prefix"
        run(build_fact("CMAKE"), "--install", build_fact("BUILD"), "--prefix", prefix)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("OPX_")}
        environment["PKG_CONFIG_PATH"] = str(next(prefix.glob("**/pkgconfig")))
        ran = 0
        for language, title, body in BLOCK.findall(page.read_text()):
            if title:
                file = self.scratch / title
                file.write_text(patched(file.read_text(), body) if language == "diff" else body)
            elif language == "console":
                for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", body, re.MULTILINE):
                    # On a terminal, stdout is flushed at each line, which keeps it in order with stderr.
                    output = subprocess.run(
                        ["stdbuf", "-oL", "sh", "-c", command],
                        cwd=self.scratch,
                        env=environment,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.STDOUT,
                        text=True,
                    ).stdout
                    self.assertRegex(without_times(output), rf"\A{pattern_of(shown)}\Z", command)
                    ran += 1
        return ran

    def test_tutorial_prints_what_it_shows(self) -> None:
        page = SOURCE / "docs/start/tutorial.md"
        self.assertEqual(self.follow(page), page.read_text().count("\n$ "))
        example = (SOURCE / "examples/tutorial.cpp").read_text()
        self.assertEqual((self.scratch / "fit.cpp").read_text(), example.partition("\n")[2])

    def test_readme_prints_what_it_shows(self) -> None:
        page = SOURCE / "README.md"
        self.assertEqual(self.follow(page), page.read_text().count("\n$ "))

    def test_translations_from_numpy_run(self) -> None:
        cells = re.findall(
            r"\| `([^`]+)` \|$", (SOURCE / "docs/start/from-numpy.md").read_text(), re.MULTILINE
        )
        self.assertGreater(len(cells), 20)
        statements = "".join(f"{{ const Array a = eye(3), b = eye(3); (void)({cell}); }}\n" for cell in cells)
        source, program = self.scratch / "table.cpp", self.scratch / "table"
        source.write_text(
            "#include <opx/opx.hpp>\nusing namespace opx;\nint main() {\n"
            "float p[3] = {};\nconst Array v = ones({3}), ids = array<int>({1, 0});\n"
            f'save("a.npy", v);\n{statements}}}\n'
        )
        build = build_fact("BUILD")
        flags = (f"-I{SOURCE}/include", f"-L{build}", f"-Wl,-rpath,{build}", "-lopx")
        run(build_fact("CXX"), "-std=c++20", source, "-o", program, *flags)
        run("env", "-C", self.scratch, program)
