"""Run under `opx run` in log mode: compares what a panic counts with what the real routine writes.

Each call has a NaN that reaches every result. The real routine, called directly, shows which elements it
writes. Through the preload, all the others hold a NaN already, and the panic must not count them.
"""

import ctypes
import itertools
import math
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from blas_calls import everywhere, load, nan

# Arrays are capitals: `!` marks one of NaNs, and `>` one that is written. Real and complex names are paired.
LEVEL_1 = """
axpy: n alpha! X incx Y> incy
scal: n alpha X!> step
rot/: n X!> incx Y!> incy real real
"""
LEVELS_2_AND_3 = """
gemv: trans m n alpha A ld X! incx beta Y> incy
gbmv: trans m n k k alpha A ld X! incx beta Y> incy
symv/hemv: uplo n alpha A ld X! incx beta Y> incy
sbmv/hbmv: uplo n k alpha A ld X! incx beta Y> incy
spmv/hpmv: uplo n alpha A X! incx beta Y> incy
trmv: uplo trans diag n A ld X!> incx
tbsv: uplo trans diag n k A ld X!> incx
tpsv: uplo trans diag n A X!> incx
ger/gerc: m n alpha X! incx Y incy A> ld
syr/her: uplo n real X! incx A> ld
spr/hpr: uplo n real X! incx A>
syr2/her2: uplo n alpha X! incx Y incy A> ld
spr2/hpr2: uplo n alpha X! incx Y incy A>
gemm: trans trans m n k alpha A! ld B ld beta C> ld
symm/hemm: side uplo m n alpha A ld B! ld beta C> ld
syrk: uplo plain n k alpha A! ld beta C> ld
/herk: uplo plain n k real A! ld real C> ld
syr2k: uplo plain n k alpha A! ld B ld beta C> ld
/her2k: uplo plain n k alpha A! ld B ld real C> ld
trsm: side uplo plain diag m n alpha! A ld B> ld
"""
LAPACK = """
potrs: uplo n k A! ld B> ld info
trtrs: uplo plain plain n k A! ld B> ld info
trtri: uplo diag n A!> ld info
geqrf: m n A!> ld TAU> WORK lwork info
orgqr/ungqr: m n k A> ld TAU! WORK lwork info
"""
# Each letter of an option maps to CBLAS's number for it.
OPTIONS = {
    "trans": {"N": 111, "T": 112},
    "plain": {"N": 111},
    "uplo": {"U": 121, "L": 122},
    "diag": {"N": 131, "U": 132},
    "side": {"L": 141, "R": 142},
}
INTEGERS = {"m": 5, "n": 4, "k": 2, "ld": 7, "incx": -2, "incy": 3, "step": 2, "lwork": 64, "info": 0}
LENGTH = 64


def cases(table: str, layouts: list[int | None]) -> Iterator[tuple[str, list[str], int | None]]:
    """The layout is None for Fortran, and 0 for a CBLAS routine that has none."""
    for line in table.strip().splitlines():
        stems, signature = line.split(": ")
        real, complex_ = stems.split("/") if "/" in stems else (stems, stems)
        choices = [
            [f"{word}={x}" for x in OPTIONS[word]] if word in OPTIONS else [word]
            for word in signature.split()
        ]
        for number, (words, layout) in enumerate(itertools.product(itertools.product(*choices), layouts)):
            # The types take turns.
            for name, stem in (("sd"[number % 2], real), ("zc"[number % 2], complex_)):
                if stem:
                    yield name + stem, list(words), layout


def call(
    library: ctypes.CDLL, name: str, words: list[str], layout: int | None, given: dict[str, Any]
) -> None:
    number = ctypes.c_float if name[0] in "sc" else ctypes.c_double
    arguments: list[object] = [layout] if layout else []
    for word in words:
        option, _, letter = word.partition("=")
        if letter:
            arguments.append(letter.encode() if layout is None else OPTIONS[option][letter])
        elif word in INTEGERS:
            arguments.append(ctypes.byref(ctypes.c_int(INTEGERS[word])) if layout is None else INTEGERS[word])
        elif word in given:
            arguments.append(given[word])
        else:
            value = nan if "!" in word else 0.5
            by_value = layout is not None and (word == "real" or name[0] in "sd")
            arguments.append(number(value) if by_value else (number * 2)(value, 0))
    library[name + "_" if layout is None else "cblas_" + name](*arguments, *[ctypes.c_size_t(1)] * 4)


def panic_count(name: str, words: list[str], layout: int | None, given: dict[str, Any]) -> int:
    """Makes the call in a child, since a site logs only once."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.dup2(writer, 2)
        call(everywhere, name, words, layout, given)
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as message:
        counted = re.match(r"P.A.N.I.C.! Op.Z\(\) contains (\d+) NaN", message.read())
    os.wait()
    return int(counted[1]) if counted else 0


def check(real_library: ctypes.CDLL, name: str, words: list[str], layout: int | None) -> bool:
    number = ctypes.c_float if name[0] in "sc" else ctypes.c_double
    parts = 1 if name[0] in "sd" else 2
    arrays = [word for word in words if word[0].isupper()]
    results = [word for word in arrays if ">" in word]

    def filled(with_nans: bool) -> dict[str, Any]:
        values = [1.25 + math.sin(i) / 8 for i in range(LENGTH * parts)]
        return {
            word: (number * len(values))(*([nan] * len(values) if with_nans and "!" in word else values))
            for word in arrays
        }

    # An array that holds the NaNs itself shows what is written only when it is finite.
    in_place = any("!" in word for word in results)
    before, after = filled(not in_place), filled(not in_place)
    call(real_library, name, words, layout, after)
    given = filled(True)
    written = []
    for word, i in itertools.product(results, range(0, LENGTH * parts, parts)):
        if before[word][i : i + parts] != after[word][i : i + parts]:
            written.append((word, i))
        else:
            given[word][i] = nan
    # Some kernels take a factor of NaN for 0, so a few of those elements may be finite after all.
    outcome = filled(True)
    call(real_library, name, words, layout, outcome)
    expected = sum(math.isnan(sum(outcome[word][i : i + parts])) for word, i in written)
    # A unit triangle leaves one element of a vector as it was, though that is part of the result.
    expected += "diag=U" in words and "X!>" in words
    counted = panic_count(name, words, layout, given)
    if not 0 < expected == counted:
        print(f"{name} {words} {layout}: {expected} written, {counted} counted", file=sys.stderr)
    return 0 < expected == counted


def main() -> None:
    library = load()
    every = [*cases(LEVEL_1, [None, 0]), *cases(LEVELS_2_AND_3, [None, 101, 102]), *cases(LAPACK, [None])]
    print(sum(check(library, *case) for case in every), "of", len(every))


if __name__ == "__main__":
    main()
