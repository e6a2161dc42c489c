"""Writes race.md and race.svg from the JSON of a whole run of opx_bench: publish.py RUN.json... FOLDER.

A run may come in parts. A later file's row replaces an earlier one of the same name.
The page has only measured figures. How they compare with the targets is printed.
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
    "panic": "time under `any_panic` / time under `disabled`",
    "small": "opx's time / NumPy's",
    "profile": "the time that `all` adds / NumPy's time",
    "price": "the error of the report's price / the site's time",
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
SUMMARY = "opx's speed over the fastest peer's, unless said"
THREADS = ("", "threads/")

METHOD = """\
All contenders get the same values, aligned alike, and their results are compared first.
They then take turns in shuffled order, for 5 to 300 rounds. A turn is one call, or about a millisecond of
calls (five on all threads). A peer that is 1.5 times as slow as another stops after three rounds.
On one thread, all contenders share one core. A ratio is the median of the rounds' ratios, so a busy machine
widens the quartiles more than it moves the median.

The peers run their fastest idioms, which few people write, such as sums as matrix products, and Eigen row by
row. `malloc` keeps freed memory, as opx's pool does, or the peers would spend most of a job on page faults.
So opx leads by less here than it would beside everyday code. Eigen is compiled with
`-O3 -march=native -DNDEBUG`, and each other peer times its own loops in a process of its own.

Where a peer wins an `f32` row that rounds, the row shows both errors against a result in `f64`, as shares of
its largest element."""

LIMIT = """\
A row's *limit* is about the least time that the machine allows: that of a bare copy or read of as many bytes,
or of as many multiplications at the speed of a large `gemm`. The [method](#method) is at the end."""

PROGRAMS = """\
These rows time the [examples](../start/examples.md), with the modes `all` and `any_panic` on in opx.

- `encoder` embeds one sentence of 16 tokens, eight of 100 to 128 with padding, or one of 512.
- `decoder` generates one token after 64 cached ones. Its limit is the time to read the weights.
- `plain_encoder` and `plain_decoder` are the same models, written with unfused `gemm`, `mean`, `var`, `erf`
  and `softmax`, and a mask of -Inf.
- `kalman` is one step of one filter, with no diagnostics. Eigen allocates nothing.
- `kalman_batch` is one step of 1,000 filters. On all threads, OpenMP splits Eigen's loop.

ONNX Runtime has all its graph optimisations on. PyTorch runs eagerly in inference mode, with its fused
attention and norms, one product for q, k and v, and the faster of MKL's and oneDNN's products.
It can't multiply `bf16` weights by `f32` activations, so in `decoder_bf16` it rounds the activations too, and
has to agree only to 2%."""

OPS = """\
The `job` rows have `all` and `any_panic` on in opx, and the others have no diagnostics. The dtype is `f32`
unless said. Elementwise ops write into an `out`, except for `add_new`.

- `syrk` and `potrf` take 1024 by 1024 `f64`.
- `add_transposed` and the rows such as `sum_axis0` take 4096 by 4096.
- `points_axis0` and `points_axis1` sum `[4M, 3]` over that axis.
- `rank_five` sums an F-order `[16, 32, 32, 32, 32]` over axes 0, 2 and 4.
- `outliers` is `examples/outliers.cpp` with a threshold of 9, on 1M by 64 `f64`.
- `softmax` and `layer_norm` take each row of 16K by 1024.
- `k_means` is one step for 256K points of 32 features and 16 centres. It runs the faster of all-pairs
  distances and `linear`, and then `argmin`, `scatter_add` and `bincount`."""

SCALING = """\
These rows compare opx's threads with as many single-threaded opx processes. `alternate` runs an op and a BLAS
call in turn, and is compared with one thread."""

ORDER = """\
Eigen lacks these ops. The other peers sort by their default methods, which needn't be stable as opx's is, and
they add scattered values with no bound on the error.

- `sort` and `argsort` take one vector of distinct `f32` values, and their `_rows` forms 4096 rows of 256.
- `top_k` finds the indices of the 1,000 greatest of 1M, in order. `top_k_rows` finds those of the 10 greatest
  in each of 32 rows.
- `scatter_add_rows` adds 16K rows of 64 to random rows of 30,000.
- `scatter_add_few` and `scatter_add_many` add 1M values to random elements of 1,000 and of 1,000,000."""

FUSION = "`arithmetic` is `(x * y + 1) * x - y`, and `activation` is `tanh(x * y + 1) * x`."

SINGLE_OVERHEADS = """\
The next rows are of single ops on one thread. A `price` row compares what a report says that a slow layout
loses with what changing the layout really saves."""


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
        """Returns each figure that sums up several rows: its name, its value and its target."""

        def ratios(*names: str) -> list[float]:
            return [row["ratio"] for row in self.group(prefix, *names)]

        mean = statistics.geometric_mean
        strided = [row["limit_share"] for row in self.group(prefix, "strided")]
        large = [
            row["limit_share"] for row in self.group(prefix, "contiguous") if row["name"].endswith("/16M")
        ]
        return [
            ("jobs with diagnostics on, geometric mean", mean(ratios("job")), 1.5),
            ("the worst of those jobs", min(ratios("job")), 1.1),
            ("strided rows over the limit's speed, geometric mean", mean(strided), 0.8),
            ("the worst strided row", min(ratios("strided")), 1),
            ("contiguous rows, geometric mean", mean(ratios("contiguous")), 1.3),
            ("the worst contiguous row", min(ratios("contiguous")), 0.95),
            ("the worst contiguous row of 16M, over the limit's speed", min(large), 0.9),
            ("the worst row of sorting and scattering", min(ratios("order")), 1),
        ]

    def both_measures(self) -> Iterator[tuple[str, float, float, float]]:
        """Yields the name, the values on one thread and on all, and the target of each of `measures`."""
        for (name, alone, target), (_, together, _) in zip(*map(self.measures, THREADS), strict=True):
            yield name, alone, together, target

    def summary(self) -> str:
        return table(
            [SUMMARY, "one thread", "all threads"],
            (
                [name, f"{alone:#.3g}", f"{together:#.3g}"]
                for name, alone, together, _ in self.both_measures()
            ),
        )

    def targets(self) -> str:
        lines = [
            [name, f"{target}", marked(alone, alone >= target), marked(together, together >= target)]
            for name, alone, together, target in self.both_measures()
        ]
        scaling = min(row["ratio"] for row in self.group("threads/", "scaling"))
        gains = [row["one thread"] / row["opx"] for row in self.group("threads/", *GROUPS, "turns")]
        lines.append(
            ["the worst row of threads over separate processes", "0.9", "", marked(scaling, scaling >= 0.9)]
        )
        lines.append(["the worst row of all threads over one", "1", "", marked(min(gains), min(gains) >= 1)])
        return table([SUMMARY, "at least", "one thread", "all threads"], lines)

    def program_panics(self) -> str:
        return table(
            [OVERHEADS["panic"], "one thread", "quartiles", "all threads", "quartiles"],
            (
                [name, *spread(alone), *spread(together)]
                for name, alone, together in self.on_one_thread_and_all("program_panic")
            ),
        )

    def programs(self, prefix: str) -> str:
        contenders = ["opx", "ONNX Runtime", "PyTorch", "Eigen", "limit"]
        lines = []
        for row in self.group(prefix, "program"):
            name = row["name"].removeprefix(f"{prefix}program/")
            share = f"{row['limit_share']:.0%}" if "limit_share" in row else ""
            lines.append(
                [name, *time_cells(row, contenders), RIVALS[name.partition("/")[0]], *spread(row), share]
            )
        return table(["program", *contenders, "rival", "rival / opx", "quartiles", "limit / opx"], lines)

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
            ["row", *contenders, "faster peer / opx", "quartiles", ERRORS],
            (
                [row["name"], *time_cells(row, contenders), *spread(row), errors(row)]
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
            ["chain", "beside", "its time / the fused one's", "quartiles", ERRORS],
            (
                [row["name"].partition("/")[2], rival, *spread(row), errors(row)]
                for name, rival in (("fused", "unfused"), ("expression", "Eigen"))
                for row in self.group("", name)
            ),
        )

    def overheads(self) -> str:
        return table(
            ["row", "measure", "ratio", "quartiles"],
            (
                [row["name"], measure, *spread(row)]
                for name, measure in OVERHEADS.items()
                for row in self.group("", name)
            ),
        )


def spread(row: Row) -> list[str]:
    """Returns the cells of a row's ratio and its quartiles. A row that lacked its model has neither."""
    if "ratio" not in row:
        return ["skipped", ""]
    return [f"{row['ratio']:#.3g}", f"{row['ratio_q1']:#.3g} to {row['ratio_q3']:#.3g}"]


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
        "`./dev bench` times opx beside its *peers*: Eigen, NumPy, PyTorch and ONNX Runtime. "
        'A heading such as "rival / opx" is a ratio of times, so above 1 opx is faster. '
        "[Performance](performance.md) explains where it is slower.",
        LIMIT,
        f"- The machine and the peers: {run.context['setting']}.\n"
        f"- opx: {run.context['kernels']}.\n"
        f'- "All threads" means {run.context["threads"]}.',
        "## Programs",
        PROGRAMS,
        "On one thread:",
        run.programs(""),
        "On all threads:",
        run.programs("threads/"),
        "## Single ops and short jobs",
        run.summary(),
        "![A bar for each row on one thread](race.svg)",
        OPS,
        "### One thread",
        run.race(""),
        "### All threads",
        run.race("threads/"),
        SCALING,
        run.scaling(),
        "## Sorting and scattering",
        ORDER,
        run.order(),
        "## Fused chains",
        FUSION,
        run.fusion(),
        "## What the diagnostics cost",
        run.program_panics(),
        SINGLE_OVERHEADS,
        run.overheads(),
        "## Method",
        METHOD,
    ]
    return "\n\n".join(sections) + "\n"


def main() -> None:
    run, folder = Run(map(Path, sys.argv[1:-1])), Path(sys.argv[-1])
    (folder / "race.md").write_text(page(run))
    (folder / "race.svg").write_text(chart(run.group("", *GROUPS)))
    print(f"\n{run.targets()}\n\nopx ran its {run.context['kernels']}.")


if __name__ == "__main__":
    main()
