"""A folder includes only from the rows below it. Only adapters and mpi.hpp show users a dependency."""

import os
import re
from pathlib import Path

from harness import SOURCE, ProjectTest

# The rows go from the bottom layer up.
ROWS = [
    {"include"},
    {"support"},
    {"array"},
    {"backends"},
    {"profiler"},
    {"executioner"},
    {"ops", "linalg"},
    {"io", "distributed"},
    {"tools", "examples", "benchmarks", "tests"},
]
ROW_OF = {folder: row for row, folders in enumerate(ROWS) for folder in folders}
# Tests may reach inside.
PUBLIC_HEADERS_ONLY = ROWS[-1] - {"tests"}
SOURCE_SUFFIXES = {".cpp", ".hpp", ".h", ".inc", ".cu", ".cuh"}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


def folder_of(root: Path, includer: Path, header: str) -> str | None:
    """The top folder that holds the header, or None if it isn't the project's."""
    for base in (includer.parent, root, root / "include"):
        path = Path(os.path.normpath(base / header))
        if path.is_file() and path.is_relative_to(root):
            return path.relative_to(root).parts[0]
    return None


def is_allowed(folder: str, file: Path, header: str, header_folder: str | None) -> bool:
    is_adapter = file.parent.name == "adapters" or file.name == "mpi.hpp"
    if folder == "include" and "adapters/" in header:
        return is_adapter
    if header_folder is None:
        # The standard library's headers are bare words.
        return folder != "include" or header.isidentifier() or is_adapter
    if header_folder in (folder, "include"):
        return True
    # The tools link opx_common, which is a part of support/.
    if (folder, header_folder) == ("tools", "support"):
        return True
    # The benchmarks time the examples' own models, and the tests plant faults in them.
    if folder in ("benchmarks", "tests") and header_folder == "examples":
        return True
    return folder not in PUBLIC_HEADERS_ONLY and ROW_OF.get(header_folder, len(ROWS)) < ROW_OF[folder]


def violations(root: Path) -> list[str]:
    return sorted(
        f"{file.relative_to(root)} includes {header}"
        for folder in ROW_OF
        for file in (root / folder).rglob("*")
        if file.suffix in SOURCE_SUFFIXES
        for header in INCLUDE.findall(file.read_text())
        if not is_allowed(folder, file, header, folder_of(root, file, header))
    )


class Layers(ProjectTest):
    def test_the_source_keeps_the_rule(self) -> None:
        self.assertEqual(violations(SOURCE), [])

    def test_every_folder_of_source_has_a_row(self) -> None:
        folders = {
            file.relative_to(SOURCE).parts[0]
            for pattern in ("*/*", "*/*/*")
            for file in SOURCE.glob(pattern)
            if file.suffix in SOURCE_SUFFIXES
        }
        self.assertEqual(folders - ROW_OF.keys() - {"build"}, set())

    def test_each_kind_of_breach_is_found(self) -> None:
        breaches = {
            "array/up.hpp": "ops/sideways.hpp",
            "examples/inside.cpp": "array/up.hpp",
            "include/opx/leak.hpp": "fmt/format.h",
            "ops/sideways.hpp": "linalg/down.hpp",
            "support/relative.hpp": "../array/up.hpp",
        }
        for name, header in {**breaches, "linalg/down.hpp": "array/up.hpp"}.items():
            (self.scratch / name).parent.mkdir(parents=True)
            (self.scratch / name).write_text(f'#include <vector>\n#include "{header}"\n')
        self.assertEqual(
            violations(self.scratch), [f"{name} includes {header}" for name, header in breaches.items()]
        )
