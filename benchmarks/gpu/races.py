"""Checks and times the contenders, in a process that benchmark.py watches."""

import faulthandler
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import nvidia_calls
from contenders import PEERS, Contender, Opx, Peer, bare_contender, copy_contender
from problems import BARE, COPY, DIAGNOSED, OPX, PANIC, PROBLEMS, PROFILED, Problem
from workbench import Task, Workbench

# This text is in the name of the tests' fake device, which runs kernels on the CPU.
FAKE_CUDA = "fake GPU"
MODES = {OPX: "disabled", PANIC: "any_panic", PROFILED: "all", DIAGNOSED: "all,any_panic"}
TURN_SECONDS = 5e-3
MOST_CALLS = 16
# This is far fewer than the driver or opx can queue, so that the host never waits for the device.
SMALL_CALLS = 200
# A race with a slow contender ends early, but not before this many rounds.
RACE_SECONDS, FEWEST_ROUNDS = 2.5, 8


@dataclass(frozen=True)
class AtWork:
    """Names the running contender, in case the process now dies or hangs."""

    contender: str


@dataclass
class Started:
    description: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)


@dataclass
class Raced:
    """Maps each contender to its seconds per call in each round, its idiom, and its error."""

    problem: str
    seconds: dict[str, list[float]] = field(default_factory=dict)
    idioms: dict[str, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)


Send = Callable[[AtWork | Started | Raced], None]


@dataclass(frozen=True)
class Options:
    library: Path
    side: int
    rounds: int


def run_races(options: Options, problems: Sequence[str], peers: Sequence[str], send: Send) -> None:
    faulthandler.enable()
    track = Track(options, peers, send)
    for problem in PROBLEMS:
        if problem.name in problems:
            send(track.race(problem))


@contextmanager
def noting(faults: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        faults[name] = " ".join(f"{type(error).__name__}: {error}".split())[:400]


class Track:
    def __init__(self, options: Options, peers: Sequence[str], send: Send) -> None:
        self._rounds = options.rounds
        self._send = send
        # opx is loaded first, since PyTorch brings an older libgomp. It is started last, so that it finds the
        # NVIDIA libraries that PyTorch has loaded.
        self._opx = Opx(options.library)
        card_name = nvidia_calls.card_name()
        if card_name and FAKE_CUDA in card_name:
            nvidia_calls.load_toolkit()  # The fake CUDA must load before PyTorch loads the real one.
        self._peers: dict[str, Peer] = {}
        started = Started()
        for name in peers if card_name else ():
            send(AtWork(name))
            with noting(started.faults, name):
                self._peers[name] = PEERS[name]()
                started.versions[name] = str(self._peers[name].module.__version__)
        send(AtWork(OPX))
        try:
            started.description, self._card = self._opx.start()
        except RuntimeError as error:
            raise SystemExit(f"No GPU can be used: {error}") from error
        with noting(started.faults, "versions"):
            started.versions["cuBLAS"] = nvidia_calls.cublas().version("cublasGetProperty")
            started.versions["cuSOLVER"] = nvidia_calls.cusolver().version("cusolverGetProperty")
        self._bench = Workbench(self._card, options.side)
        send(started)

    def race(self, problem: Problem) -> Raced:
        """In a round each has one short turn, so what slows the card for a while drops out of the ratios."""
        self._send(AtWork(OPX))
        task = self._bench.task(problem)
        raced = Raced(problem.name)
        runners: dict[str, tuple[Contender, int]] = {}
        for name in problem.contenders:
            if qualified := self._qualify(task, name, raced):
                seconds, contender = min(qualified, key=lambda each: each[0])
                runners[name] = contender, calls_per_turn(problem, seconds)
                raced.idioms[name] = contender.idiom

        order, shuffler = list(runners), random.Random(1)
        deadline = time.monotonic() + RACE_SECONDS
        for done in range(self._rounds):
            if done >= FEWEST_ROUNDS and time.monotonic() > deadline:
                break
            shuffler.shuffle(order)  # Nobody always follows the same rival.
            for name in order:
                self._send(AtWork(name))
                raced.seconds.setdefault(name, []).append(self._turn(task, *runners[name]))
        return raced

    def _entries(self, task: Task, name: str) -> dict[str, Callable[[], Contender]]:
        """Returns a factory for each of a contender's idioms, keyed by the label for its errors."""
        if name in MODES:
            return {name: partial(self._opx.contender, task, MODES[name])}
        if name in (COPY, BARE):
            return {name: partial(copy_contender if name == COPY else bare_contender, self._card, task)}
        idioms = task.problem.idioms[name] if name in self._peers else ()
        return {f"{name}'s {each}": partial(self._peers[name].contender, task, each) for each in idioms}

    def _qualify(self, task: Task, name: str, raced: Raced) -> list[tuple[float, Contender]]:
        """Returns the idioms that get the right answer, with the seconds of a call. Kernels compile here."""
        qualified = []
        for label, enter in self._entries(task, name).items():
            self._send(AtWork(name))
            with noting(raced.faults, label):
                contender = enter()
                self._card.poison(task.out)
                self._turn(task, contender, 1)
                if name != COPY:
                    self._bench.check(task)
                calls = calls_per_turn(task.problem, TURN_SECONDS)
                qualified.append((min(self._turn(task, contender, calls) for _ in range(3)), contender))
            # A kernel's fault spoils the context for good. Then this raises, and a new process takes over.
            self._card.wait(self._card.stream)
        return qualified

    def _turn(self, task: Task, contender: Contender, calls: int) -> float:
        """Returns the mean seconds of a call."""
        if task.problem.kind == "potrf":
            self._card.queue_copy(task.out.address, task.x, contender.stream)
        elif calls > 1:
            contender.queue(1)  # It keeps the card busy while the timed calls are being queued.
        if task.problem.kind == "small":
            start = time.perf_counter()
            contender.queue(calls)
            seconds = time.perf_counter() - start
        else:
            self._card.start_clock(contender.stream)
            contender.queue(calls)
            seconds = self._card.stop_clock(contender.stream)
        contender.finish()
        self._card.wait(contender.stream)
        return seconds / calls


def calls_per_turn(problem: Problem, seconds: float) -> int:
    if problem.kind == "small":
        return SMALL_CALLS
    if problem.kind == "potrf":
        return 1
    return math.ceil(TURN_SECONDS / max(seconds, TURN_SECONDS / MOST_CALLS))
