"""Source that users write, or copy from the manual, compiles."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import JOBS, SOURCE, ProjectTest, build_fact, run

STRICT = ("-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{SOURCE}/include")


def check_syntax(files: list[Path], *flags: str) -> None:
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(lambda file: run(build_fact("CXX"), *STRICT, *flags, "-fsyntax-only", file), files))


def peer_flags() -> list[str]:
    return [f"-isystem{folder}" for folder in build_fact("PEER_INCLUDES").split(":") if folder]


def blocks_in(page: Path) -> list[str]:
    text = page.read_text()
    blocks = []
    for block in re.finditer(r"^ *```cpp\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL):
        first_line = text.count("\n", 0, block.start(1)) + 1
        blocks.append(f'#line {first_line} "{page}"\n{block[1]}')
    return blocks


def programs_of(blocks: list[str]) -> list[str]:
    """A block without `main` becomes a function's body. Those with the same includes share a program."""
    include = re.compile(r"^ *#include .*$", re.MULTILINE)
    programs = []
    functions: dict[str, str] = defaultdict(str)
    for number, code in enumerate(blocks):
        if re.search(r"\bint main\(", code):
            programs.append(code)
        else:
            includes = "\n".join(["#include <opx/opx.hpp>", *include.findall(code)])
            functions[includes] += f"void block_{number}() {{\n{include.sub('', code)}}}\n"
    return programs + [f"{includes}\n{code}" for includes, code in functions.items()]


class Compiles(ProjectTest):
    def write_sources(self, texts: list[str]) -> list[Path]:
        self.assertTrue(texts, "found nothing to compile")
        files = [self.scratch / f"{number}.cpp" for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        return files

    def compile_programs(self, compiler: str) -> None:
        for program in (Path(__file__).with_name("program.cpp"), *SOURCE.glob("examples/*.cpp")):
            # Some warnings come only from the optimiser.
            run(self.need(compiler), *STRICT, "-O2", "-c", program, "-o", self.scratch / "program.o")

    def test_program_is_clean_under_gcc(self) -> None:
        self.compile_programs("g++")

    def test_program_is_clean_under_clang(self) -> None:
        self.compile_programs("clang++")

    def test_each_public_header_stands_alone(self) -> None:
        headers = SOURCE.glob("include/opx/*.hpp")
        sources = self.write_sources([f"#include <opx/{header.name}>\n" for header in headers])
        check_syntax(sources, *peer_flags())

    def test_every_cpp_block_of_the_manual(self) -> None:
        pages = [*SOURCE.glob("README.md"), *SOURCE.glob("docs/**/*.md")]
        programs = programs_of([block for page in pages for block in blocks_in(page)])
        # A block often ends by naming a result.
        check_syntax(self.write_sources(programs), "-Wno-unused", *peer_flags())
