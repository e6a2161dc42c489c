"""Packs programs, the libraries that they load and the scripts that run them, for another machine."""

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

from gpu_machine import COMPILER_RUNTIME, GLIBC, loaded_libraries

HERE = Path(__file__).resolve().parent
SCRIPTS = ("gpu_machine.py", "gpu_tests.py")
MEBIBYTE = 2**20
# These are compiled into the programs, so ldd doesn't show them.
COMPILED_IN = ("libgtest-dev", "libfast-float-dev", "nlohmann-json3-dev")
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.-]*\w")


def output(*command: str | Path) -> str:
    """Returns the command's output, or an empty string if the program is missing or fails."""
    if not shutil.which(command[0]):
        return ""
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else ""


def needed_libraries(programs: Iterable[Path]) -> dict[str, Path]:
    needed: dict[str, Path] = {}
    for program in programs:
        listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
        for name, path in loaded_libraries(listing).items():
            if path is None:
                sys.exit(f"{program} needs {name}, which isn't here")
            if not GLIBC.match(name):
                needed.setdefault(name, path)
    return needed


def package_of(library: Path) -> str:
    real = library.resolve()
    # dpkg knows some files of /usr/lib by their old place in /lib.
    owners = (output("dpkg-query", "--search", path) for path in (real, str(real).removeprefix("/usr")))
    return next((owner.partition(":")[0] for owner in owners if owner), "")


def copy_notices(libraries: dict[str, Path], folder: Path) -> None:
    folder.mkdir()
    packages = {name: package_of(path) for name, path in libraries.items() if not name.startswith("libopx")}
    packages |= {f"code from {package}": package for package in COMPILED_IN}
    index = []
    for name, package in sorted(packages.items()):
        notice = Path("/usr/share/doc") / package / "copyright"
        if not notice.is_file():
            print(
                f"no licence notice was found for {name}: add one before passing the bundle on",
                file=sys.stderr,
            )
            index.append(f"{name}: no notice was found\n")
            continue
        shutil.copyfile(notice, folder / f"{package}.txt")
        for licence in map(Path, COMMON_LICENCE.findall(notice.read_text(errors="replace"))):
            if licence.is_file():
                shutil.copyfile(licence, folder / licence.name)
        source = output("dpkg-query", "--show", "--showformat=${source:Package} ${source:Version}\n", package)
        index.append(f"{name}: {package}.txt, from the source package {source.splitlines()[0]}\n")
    (folder / "index.txt").write_text("".join(index))


def pack(files: dict[str, Path], archive: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:gz", compresslevel=3) as tar:
        for name, file in files.items():
            stripped = Path(scratch) / "stripped"
            subprocess.run(["strip", "--strip-unneeded", "-o", stripped, file], check=True)
            stripped.chmod(0o755)
            tar.add(stripped, name)
            stripped.unlink()


def make_bundle(programs: list[Path], folder: Path) -> None:
    libraries = needed_libraries(programs)
    files = {f"bin/{program.name}": program for program in programs}
    for name, path in libraries.items():
        files[f"{'runtime' if name in COMPILER_RUNTIME else 'lib'}/{name}"] = path
    pack(files, folder / "programs.tar.gz")
    copy_notices(libraries, folder / "licences")
    for script in SCRIPTS:
        shutil.copyfile(HERE / script, folder / script)
    shutil.copyfile(HERE / "run_bundle.py", folder / "run").chmod(0o755)
    (folder / "benchmarks").mkdir()
    for file in HERE.parents[1].glob("benchmarks/gpu/*.py"):
        shutil.copyfile(file, folder / "benchmarks" / file.name)
    revision = output("git", "-C", HERE, "describe", "--always", "--dirty")
    (folder / "revision.txt").write_text(f"{revision or 'unknown'}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder; an earlier bundle is replaced")
    parser.add_argument("--limit", type=float, default=40, help="in MiB (default: %(default)s)")
    parser.add_argument("programs", type=Path, nargs="+")
    arguments = parser.parse_args()

    if arguments.out.exists() and not (arguments.out / "revision.txt").is_file():
        sys.exit(f"{arguments.out} is there already, and isn't a bundle")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "bundle"
        folder.mkdir()
        make_bundle(arguments.programs, folder)
        size = sum(file.stat().st_size for file in folder.rglob("*")) / MEBIBYTE
        if size >= arguments.limit:
            sys.exit(f"the bundle would take {size:.1f} MiB, and must stay under {arguments.limit:g}")
        shutil.rmtree(arguments.out, ignore_errors=True)
        shutil.move(folder, arguments.out)
    print(f"{arguments.out} takes {size:.1f} MiB. Copy it to a machine with a GPU, and start ./run in it.")


if __name__ == "__main__":
    main()
