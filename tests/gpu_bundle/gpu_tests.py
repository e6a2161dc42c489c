"""Runs GoogleTest programs in batches, and gives each listed test one verdict."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpu_machine import Log, Machine

VERDICT = re.compile(r"\[ +(OK|SKIPPED|FAILED) +\] ([^\s,]+).* \(\d+ ms\)$", re.MULTILINE)


@dataclass(frozen=True)
class Batch:
    """Tests for one process, since each process takes a second or so to start CUDA."""

    program: Path
    tests: Sequence[str]


@dataclass
class Tally:
    passed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)


def total(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        for verdict, tests in vars(tally).items():
            getattr(whole, verdict).extend(tests)
    return whole


def list_tests(machine: Machine, program: Path, pattern: str, deadline: float) -> list[str]:
    ended = machine.run([program, "--gtest_list_tests", f"--gtest_filter={pattern}"], deadline)
    if ended.status != 0:
        raise RuntimeError(f"{program.name} {ended.how} when asked for its tests: {ended.output[-500:]}")
    suites = re.findall(r"^(\S+\.)(?: .*)?\n((?:  .*\n)+)", ended.output, re.MULTILINE)
    return [suite + line.split()[0] for suite, lines in suites for line in lines.splitlines()]


def batches(program: Path, tests: Sequence[str], size: int) -> list[Batch]:
    """Deals the tests out in turn, since a suite's slow tests are neighbours."""
    count = math.ceil(len(tests) / size)
    return [Batch(program, tests[first::count]) for first in range(count)]


def run_batch(
    machine: Machine, batch: Batch, deadline: float, log: Log, checker: Sequence[str] = ()
) -> Tally:
    """After a failure the rest get a new process, since a kernel's fault spoils a process's context for good.

    `checker` is a compute-sanitizer command. It has to say that it found nothing.
    """
    tally, waiting = Tally(), list(batch.tests)
    while waiting and machine.has_time(deadline):
        options = [f"--gtest_filter={':'.join(waiting)}", "--gtest_fail_fast", "--gtest_color=no"]
        ended = machine.run([*checker, batch.program, *options], deadline, log)
        verdicts = {test: word for word, test in VERDICT.findall(ended.output)}
        checked = not checker or re.search(r"SUMMARY: 0 (errors|hazards)", ended.output)
        while waiting and verdicts.get(waiting[0]) in ("OK", "SKIPPED"):
            test = waiting.pop(0)
            (tally.passed if verdicts[test] == "OK" else tally.skipped).append(test)

        if waiting and verdicts.get(waiting[0]) == "FAILED":
            tally.failed.append(waiting.pop(0))
        elif ended.status is None:
            tally.unfinished += [] if waiting else [f"the end of {batch.program.name}"]
        elif waiting and f"[ RUN      ] {waiting[0]}" in ended.output:
            tally.failed.append(f"{waiting.pop(0)}, in which the program {ended.how}")
        elif waiting or ended.status != 0 or not checked:
            said = re.findall(r"^=+ (.*(?:SUMMARY|Error).*)", ended.output, re.MULTILINE)[:2]
            tally.failed.append(f"{batch.program.name} {ended.how}. {' '.join(said)}".strip())
            break
    tally.unfinished += waiting
    return tally
