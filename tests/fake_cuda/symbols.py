"""Checks that NVIDIA's real library exports each symbol in a table of entry points.

usage: symbols.py TABLE_FILE LIBRARY FOLDER...
"""

import re
import subprocess
import sys
from pathlib import Path

SKIPPED = 77
ENTRY_POINT = re.compile(r'(?:\{library,\s+"|OPX_ENTRY_POINT\(\w+,\s+)(\w+)')
CUBLAS_ROUTINE = re.compile(r"^ +OPX_CUBLAS_ROUTINE\((\w+)\)", re.MULTILINE)


def exported(library: Path) -> set[str]:
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", str(library)]
    return {symbol.partition("@")[0] for symbol in subprocess.check_output(command, text=True).split()}


def main(table: str, name: str, *folders: str) -> int:
    libraries = [file for folder in folders for file in sorted(Path(folder).glob(f"{name}.so*"))]
    if not libraries:
        print(f"skipped: there is no {name} in {' or '.join(folders)}")
        return SKIPPED
    code = Path(table).read_text()
    wanted = set(ENTRY_POINT.findall(code))
    wanted |= {f"cublas{letter}{name}_v2" for name in CUBLAS_ROUTINE.findall(code) for letter in "SDCZ"}
    missing = wanted - exported(libraries[0])
    print(f"of {len(wanted)} entry points, {libraries[0]} lacks {sorted(missing) or 'none'}")
    return 0 if wanted and not missing else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
