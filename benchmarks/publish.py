"""Writes race.md and race.svg from the JSON of a whole run of opx_bench: publish.py RUN.json FOLDER."""

import json
import math
import statistics
import sys
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

Row = dict[str, Any]

PEERS = ("Eigen", "NumPy", "PyTorch")
GROUPS = ("contiguous", "strided", "job")
OVERHEADS = {
    "panic": ("`any_panic` over `disabled`", 1.03),
    "small": ("opx over NumPy", 0.2),
    "profile": ("what `all` adds, over NumPy's call", 0.1),
    "price": ("the error of `lost_ns`, over the site's time", 0.3),
}


def time_text(ns: float) -> str:
    return f"{ns / 1e6:.3g} ms" if ns >= 999_500 else f"{ns / 1e3:.3g} µs"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = "|---" * len(header) + "|"
    head, *body = (f"| {' | '.join(cells)} |" for cells in [header, *lines])
    return "\n".join([head, rule, *body])


def marked(value: float, met: bool) -> str:
    """Formats a figure, and marks it if it missed its target."""
    return f"{value:#.3g}" if met else f"**{value:#.3g}**, missed"


class Run:
    def __init__(self, path: Path) -> None:
        stored = json.loads(path.read_text())
        self.context: dict[str, Any] = stored["context"]
        self.rows: list[Row] = [
            row | {"name": row["name"].split("/iterations")[0]} for row in stored["benchmarks"]
        ]

    def group(self, prefix: str, *names: str) -> list[Row]:
        return [
            row for row in self.rows if row["name"].startswith(tuple(f"{prefix}{name}/" for name in names))
        ]

    def measures(self, prefix: str) -> list[tuple[str, float, float]]:
        """Returns each target's name, the measured value, and the least value that meets it."""

        def ratios(*names: str) -> list[float]:
            return [row["ratio"] for row in self.group(prefix, *names)]

        large = [row for row in self.group(prefix, "contiguous") if row["name"].endswith("/16M")]
        return [
            ("contiguous rows, geometric mean", statistics.geometric_mean(ratios("contiguous")), 1.3),
            ("strided rows, geometric mean", statistics.geometric_mean(ratios("strided")), 3),
            ("the worst of those rows", min(ratios("contiguous", "strided")), 0.95),
            ("whole jobs with diagnostics on, geometric mean", statistics.geometric_mean(ratios("job")), 1.5),
            ("the worst of those jobs", min(ratios("job")), 1.5),
            ("the worst row of sorting and scattering", min(ratios("order")), 1),
            (
                "the worst contiguous row of 16M, as a share of the limit",
                min(r["limit"] / r["opx"] for r in large),
                0.9,
            ),
        ]

    def summary(self) -> str:
        lines = [
            [name, f"{target}", marked(alone, alone >= target), marked(together, together >= target)]
            for (name, alone, target), (_, together, _) in zip(
                self.measures(""), self.measures("threads/"), strict=True
            )
        ]
        scaling = min(row["ratio"] for row in self.group("threads/", "scaling"))
        gains = [row["one thread"] / row["opx"] for row in self.group("threads/", *GROUPS, "turns")]
        lines.append(
            ["the worst row of threads over separate processes", "0.9", "", marked(scaling, scaling >= 0.9)]
        )
        lines.append(["the worst row of all threads over one", "1", "", marked(min(gains), min(gains) >= 1)])
        return table(
            ["speed over the fastest peer's, unless said", "at least", "one thread", "all threads"], lines
        )

    def race(self, prefix: str) -> str:
        contenders = ["opx", *PEERS, "limit", *(["one thread"] if prefix else [])]
        return table(
            ["row", *contenders, "fastest peer / opx", "quartiles"],
            (
                [
                    row["name"].removeprefix(prefix),
                    *(time_text(row[name]) for name in contenders),
                    *spread(row),
                ]
                for row in self.group(prefix, *GROUPS, "other")
            ),
        )

    def order(self) -> str:
        contenders = ["opx", "NumPy", "PyTorch"]
        return table(
            ["row", *contenders, "at least", "faster peer / opx", "quartiles"],
            (
                [
                    row["name"],
                    *(time_text(row[name]) for name in contenders),
                    *target_cells(row, 1, row["ratio"] >= 1),
                ]
                for prefix in ("", "threads/")
                for row in self.group(prefix, "order")
            ),
        )

    def scaling(self) -> str:
        return table(
            ["row", "beside", "its time / opx's", "quartiles"],
            (
                [
                    row["name"].split("/", 2)[2],
                    "processes" if "processes" in row else "one thread",
                    *spread(row),
                ]
                for row in self.group("threads/", "scaling", "turns")
            ),
        )

    def fusion(self) -> str:
        targets = {"fused": ("unfused", 2), "expression": ("Eigen", 1)}
        return table(
            ["chain", "beside", "at least", "its time / the fused one's", "quartiles"],
            (
                [row["name"].partition("/")[2], rival, *target_cells(row, least, row["ratio"] >= least)]
                for name, (rival, least) in targets.items()
                for row in self.group("", name)
            ),
        )

    def overheads(self) -> str:
        return table(
            ["row", "measure", "at most", "ratio", "quartiles"],
            (
                [row["name"], measure, *target_cells(row, target, row["ratio"] <= target)]
                for name, (measure, target) in OVERHEADS.items()
                for row in self.group("", name)
            ),
        )


def spread(row: Row) -> list[str]:
    return [f"{row['ratio']:#.3g}", f"{row['ratio_q1']:#.3g} to {row['ratio_q3']:#.3g}"]


def target_cells(row: Row, target: float, met: bool) -> list[str]:
    return [f"{target}", marked(row["ratio"], met), spread(row)[1]]


def chart(rows: list[Row]) -> str:
    """Draws a bar for each row, starting at a ratio of 1, on a logarithmic scale."""
    tie, per_doubling, step, top = 330, 80, 20, 50
    bottom = top + step * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="24" font-size="15">opx\'s speed over that of the fastest peer, on one thread</text>',
    ]
    for power in range(-1, 5):
        x = tie + power * per_doubling
        parts.append(f'<path d="M{x} {top - 6}V{bottom}" stroke="{"#333" if power == 0 else "#ddd"}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{2**power:g}</text>')
    for place, row in enumerate(rows):
        y, length = top + place * step, per_doubling * math.log2(row["ratio"])
        colour = "#2a6fb0" if length >= 0 else "#c8552b"
        label = f"{row['ratio']:.2f} {min(PEERS, key=row.__getitem__)}"
        parts += [
            f'<text x="10" y="{y + 11}">{escape(row["name"])}</text>',
            f'<path d="M{tie} {y + 7}h{length:.0f}" stroke="{colour}" stroke-width="14"/>',
            f'<text x="{tie + max(length, 0) + 6:.0f}" y="{y + 11}">{label}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def page(run: Run) -> str:
    kernels = next(line for line in run.context["opx"].splitlines() if line.startswith("cpu")).split(None, 1)[
        1
    ]
    sections = [
        "# The race",
        "<!-- ./dev bench writes this page and its chart. -->",
        f"{run.context['setting']}. opx has {kernels}. All threads are {run.context['num_cpus']}.\n"
        "[Performance](performance.md) explains the rows and the misses.",
        run.summary(),
        "![A bar for each row of the next table](race.svg)",
        "## One thread",
        run.race(""),
        "## All threads",
        run.race("threads/"),
        run.scaling(),
        "## Sorting and scattering",
        run.order(),
        "## Fused chains",
        run.fusion(),
        "## What the diagnostics cost",
        run.overheads(),
    ]
    return "\n\n".join(sections) + "\n"


def main() -> None:
    run, folder = Run(Path(sys.argv[1])), Path(sys.argv[2])
    (folder / "race.md").write_text(page(run))
    (folder / "race.svg").write_text(chart(run.group("", *GROUPS)))
    print(f"\n{run.summary()}")


if __name__ == "__main__":
    main()
