"""The benchmark's findings, as JSON and as Markdown, which is a view of it."""

import platform
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from problems import COPY, Measure, Problem
from races import FAKE_CUDA, Raced, Started

NOT_MEASURED = "not measured"
AGREED = "ran and agreed"


def driver_release() -> str:
    file = Path("/proc/driver/nvidia/version")
    release = re.search(r"\d+(\.\d+)+", file.read_text()) if file.exists() else None
    return release[0] if release else "unknown"


def verdict(measure: Measure, lower: float, median: float) -> str:
    if measure.target is None:
        return "for information"
    if median >= measure.target if measure.bound == "at least" else median <= measure.target:
        return "met"
    within_noise = measure.bound == "at most, within noise" and lower <= measure.target
    return "met within noise" if within_noise else "missed"


def row(measure: Measure, raced: Raced, timed: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "name": f"{measure.name}/{raced.problem}",
        "measure": measure.text,
        "bound": measure.bound,
        "target": measure.target,
    }
    pair = (measure.over, measure.under)
    present = [name for name in pair if name in raced.seconds]
    if timed:
        facts["seconds"] = {name: float(np.median(raced.seconds[name])) for name in present}
        facts["idioms"] = {name: raced.idioms[name] for name in present}
    if len(present) < len(pair):
        return {**facts, "result": NOT_MEASURED}
    if not timed:
        return {**facts, "result": AGREED}
    ratios = measure.scale * np.divide(raced.seconds[measure.over], raced.seconds[measure.under])
    lower, median, upper = map(float, np.percentile(ratios, [25, 50, 75]))
    return {
        **facts,
        "rounds": len(ratios),
        "ratio": median,
        "quartiles": [lower, upper],
        "result": verdict(measure, lower, median),
    }


def findings(
    started: Started, problems: Sequence[Problem], results: Mapping[str, Raced], side: int
) -> dict[str, Any]:
    timed = FAKE_CUDA not in started.description
    rows = [
        row(measure, results.get(problem.name, Raced(problem.name)), timed)
        for problem in problems
        for measure in problem.measures
    ]
    in_f32 = [results[each.name] for each in problems if each.dtype == "f32" and each.name in results]
    copies = [seconds for raced in in_f32 for seconds in raced.seconds.get(COPY, [])]
    copied_bytes = 2 * side * side * np.dtype(np.float32).itemsize
    faults = [f"{name}: {text}" for name, text in started.faults.items()]
    faults += [
        f"{each.problem}, {who}: {text}" for each in results.values() for who, text in each.faults.items()
    ]
    return {
        "description": started.description,
        "versions": {"driver": driver_release(), **started.versions, "Python": platform.python_version()},
        "side": side,
        "timed": timed,
        "copy_bytes_per_second": copied_bytes / float(np.median(copies)) if timed and copies else None,
        "rows": rows,
        "tally": ", ".join(f"{count} {word}" for word, count in Counter(r["result"] for r in rows).items()),
        "faults": faults,
    }


def time_text(seconds: float) -> str:
    return f"{seconds * 1e3:.3f} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.2f} µs"


def cells(row: Mapping[str, Any]) -> list[str]:
    times = ", ".join(f"{name} {time_text(seconds)}" for name, seconds in row.get("seconds", {}).items())
    figures = ["", ""]
    if "ratio" in row:
        figures = [f"{row['ratio']:.3f}", "{:.3f} to {:.3f}".format(*row["quartiles"])]
    target = "" if row["target"] is None else f"{'≥' if row['bound'] == 'at least' else '≤'} {row['target']}"
    result = f"**{row['result']}**" if row["result"] in ("missed", NOT_MEASURED) else row["result"]
    return [row["name"], times, row["measure"], *figures, target, result]


def markdown(found: Mapping[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in found["versions"].items())
    lines = [f"{found['description']}.", f"With {versions}. Large ops are on {found['side']}² elements."]
    if not found["timed"]:
        lines.append("This is the fake CUDA, so there is no speed figure.")
    else:
        lines.append("Times and ratios are medians over interleaved rounds.")
    if bandwidth := found["copy_bytes_per_second"]:
        lines.append(f"A copy on the card reads and writes {bandwidth / 1e9:.0f} GB/s.")
    lines += [
        "",
        "| row | time of a call | measure | ratio | quartiles | target | result |",
        "|---" * 7 + "|",
    ]
    lines += [f"| {' | '.join(cells(row))} |" for row in found["rows"]]
    lines += ["", f"Rows: {found['tally']}.", *(f"- {fault}" for fault in found["faults"])]
    return "\n".join(lines) + "\n"
