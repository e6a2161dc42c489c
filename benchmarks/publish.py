"""Writes race.md and race.svg from the JSON of a whole run of opx_bench: publish.py RUN.json... FOLDER.

A run may come in parts. A later file's row replaces an earlier one of the same name.
"""

import json
import math
import statistics
import sys
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

Row = dict[str, Any]

PEERS = ("Eigen", "NumPy", "PyTorch")
GROUPS = ("contiguous", "strided", "job")
OVERHEADS = {
    "panic": "`any_panic` over `disabled`",
    "small": "opx over NumPy",
    "profile": "what `all` adds, over NumPy's call",
    "price": "the error of `lost_ns`, over the site's time",
}
# Each program's ratio is opx's speed over that of this contender.
RIVALS = {
    "encoder": "ONNX Runtime",
    "plain_encoder": "ONNX Runtime",
    "decoder": "the limit",
    "decoder_bf16": "the limit",
    "plain_decoder": "PyTorch",
    "kalman": "Eigen with run-time sizes",
    "kalman_batch": "a loop of fixed-size Eigen",
}
ERRORS = "errors of opx and of a faster peer"
THREADS = ("", "threads/")


def time_text(ns: float) -> str:
    if ns >= 999_500_000:
        return f"{ns / 1e9:.3g} s"
    return f"{ns / 1e6:.3g} ms" if ns >= 999_500 else f"{ns / 1e3:.3g} µs"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = "|---" * len(header) + "|"
    head, *body = (f"| {' | '.join(cells)} |" for cells in [header, *lines])
    return "\n".join([head, rule, *body])


def marked(value: float, met: bool) -> str:
    """Formats a figure, and marks it if it missed its target."""
    return f"{value:#.3g}" if met else f"**{value:#.3g}**, missed"


class Run:
    def __init__(self, paths: Iterable[Path]) -> None:
        parts = [json.loads(path.read_text()) for path in paths]
        self.context: dict[str, Any] = parts[-1]["context"]
        named = {row["name"].split("/iterations")[0]: row for part in parts for row in part["benchmarks"]}
        self.rows: list[Row] = [row | {"name": name} for name, row in named.items()]

    def on_one_thread_and_all(self, group: str) -> Iterator[tuple[str, Row, Row]]:
        """Yields each row's name within the group, and its two runs."""
        for alone, together in zip(*(self.group(prefix, group) for prefix in THREADS), strict=True):
            yield alone["name"].partition("/")[2], alone, together

    def group(self, prefix: str, *names: str) -> list[Row]:
        return [
            row for row in self.rows if row["name"].startswith(tuple(f"{prefix}{name}/" for name in names))
        ]

    def measures(self, prefix: str) -> list[tuple[str, float, float]]:
        """Returns each target's name, the measured value, and the least value that meets it."""

        def ratios(*names: str) -> list[float]:
            return [row["ratio"] for row in self.group(prefix, *names)]

        strided = [row["limit_share"] for row in self.group(prefix, "strided")]
        large = [
            row["limit_share"] for row in self.group(prefix, "contiguous") if row["name"].endswith("/16M")
        ]
        return [
            ("whole jobs with diagnostics on, geometric mean", statistics.geometric_mean(ratios("job")), 1.5),
            ("the worst of those jobs", min(ratios("job")), 1.1),
            ("strided rows as a share of the limit, geometric mean", statistics.geometric_mean(strided), 0.8),
            ("the worst strided row", min(ratios("strided")), 1),
            ("contiguous rows, geometric mean", statistics.geometric_mean(ratios("contiguous")), 1.3),
            ("the worst contiguous row", min(ratios("contiguous")), 0.95),
            ("the worst contiguous row of 16M, as a share of the limit", min(large), 0.9),
            ("the worst row of sorting and scattering", min(ratios("order")), 1),
        ]

    def program_summary(self) -> str:
        lines = []
        for name, alone, together in self.on_one_thread_and_all("program"):
            job = name.partition("/")[0]
            target, cells = target_cells(alone)[0], [verdict(alone), verdict(together)]
            if job == "encoder" and "ratio" in alone and "ratio" in together:
                target += ", or 90% of the limit"
                cells = [f"{verdict(row)} ({row['limit_share']:.0%})" for row in (alone, together)]
            lines.append([name, RIVALS[job], target, *cells])
        return table(["program", "speed over that of", "at least", "one thread", "all threads"], lines)

    def program_panics(self) -> str:
        return table(
            ["`any_panic` over `disabled`", "at most", "one thread", "quartiles", "all threads", "quartiles"],
            (
                [name, *target_cells(alone), *target_cells(together)[1:]]
                for name, alone, together in self.on_one_thread_and_all("program_panic")
            ),
        )

    def programs(self) -> str:
        contenders = ["opx", "ONNX Runtime", "PyTorch", "Eigen", "limit"]
        return table(
            ["row", *contenders, "at least", "ratio", "quartiles"],
            (
                [row["name"], *time_cells(row, contenders), *target_cells(row)]
                for prefix in THREADS
                for row in self.group(prefix, "program")
            ),
        )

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
            ["row", *contenders, "fastest peer / opx", "quartiles", ERRORS],
            (
                [row["name"].removeprefix(prefix), *time_cells(row, contenders), *spread(row), errors(row)]
                for row in self.group(prefix, *GROUPS, "other")
            ),
        )

    def order(self) -> str:
        contenders = ["opx", "NumPy", "PyTorch"]
        return table(
            ["row", *contenders, "at least", "faster peer / opx", "quartiles", ERRORS],
            (
                [row["name"], *time_cells(row, contenders), *target_cells(row), errors(row)]
                for prefix in THREADS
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
        return table(
            ["chain", "beside", "at least", "its time / the fused one's", "quartiles", ERRORS],
            (
                [row["name"].partition("/")[2], rival, *target_cells(row), errors(row)]
                for name, rival in (("fused", "unfused"), ("expression", "Eigen"))
                for row in self.group("", name)
            ),
        )

    def overheads(self) -> str:
        return table(
            ["row", "measure", "at most", "ratio", "quartiles"],
            (
                [row["name"], measure, *target_cells(row)]
                for name, measure in OVERHEADS.items()
                for row in self.group("", name)
            ),
        )


def spread(row: Row) -> list[str]:
    return [f"{row['ratio']:#.3g}", f"{row['ratio_q1']:#.3g} to {row['ratio_q3']:#.3g}"]


def verdict(row: Row) -> str:
    return marked(row["ratio"], row["met"]) if "ratio" in row else "skipped"


def target_cells(row: Row) -> list[str]:
    return [f"{row['target']:g}", verdict(row), spread(row)[1]] if "ratio" in row else ["", verdict(row), ""]


def time_cells(row: Row, contenders: Iterable[str]) -> list[str]:
    return [time_text(row[name]) if name in row else "" for name in contenders]


def errors(row: Row) -> str:
    return f"{row['opx_error']:.1e}, {row['peer_error']:.1e}" if "opx_error" in row else ""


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
    sections = [
        "# The race",
        "<!-- ./dev bench writes this page and its chart. -->",
        f"{run.context['setting']}. opx ran its {run.context['kernels']}. "
        f"All threads are {run.context['threads']}.\n"
        "[Performance](performance.md) explains the rows and the misses.",
        run.program_summary(),
        run.summary(),
        "![A bar for each row on one thread](race.svg)",
        "## Programs",
        "A decoder's time is that of a token, and a filter's that of a step.",
        run.programs(),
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
        run.program_panics(),
        run.overheads(),
    ]
    return "\n\n".join(sections) + "\n"


def main() -> None:
    run, folder = Run(map(Path, sys.argv[1:-1])), Path(sys.argv[-1])
    (folder / "race.md").write_text(page(run))
    (folder / "race.svg").write_text(chart(run.group("", *GROUPS)))
    print("", run.program_summary(), run.program_panics(), run.summary(), sep="\n\n")
    print(f"\nopx ran its {run.context['kernels']}.")


if __name__ == "__main__":
    main()
