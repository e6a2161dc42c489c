"""Source that users write, or copy from the manual, compiles."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from harness import JOBS, SOURCE, ProjectTest, build_fact, run

STRICT = ("-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{SOURCE}/include")
PAGES = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")]
CPP_LABEL = r'cpp(?: title="[^"\n]*")?'
OTHER_LANGUAGES = {"", "bash", "cmake", "console", "json", "python", "sh", "text"}
# tests/docs compares quotations with their files, and the tutorial's test applies its diffs.
CHECKED_ELSEWHERE = {"adding-an-op.md": r"cpp [\w/.]+", "tutorial.md": r"diff .*"}
FENCE = re.compile(
    r"^(?P<opening>[ \t>]*(?P<marks>```+|~~~+))(?P<label>.*)\n(?P<code>(.*\n)*?)[ \t>]*(?P=marks)$",
    re.MULTILINE,
)
# Output may quote a line of source, but it indents the line.
CPP_LINE = re.compile(r"^(#include|\S.*opx::.*;$|opx::.*;$)", re.MULTILINE)


def check_syntax(files: list[Path], *flags: str) -> None:
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(lambda file: run(build_fact("CXX"), *STRICT, *flags, "-fsyntax-only", file), files))


def peer_flags() -> list[str]:
    return [f"-isystem{folder}" for folder in build_fact("PEER_INCLUDES").split(":") if folder]


def blocks_in(page: Path) -> list[str]:
    text = page.read_text()
    blocks = []
    for block in re.finditer(rf"^ *```{CPP_LABEL}\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL):
        first_line = text.count("\n", 0, block.start(1)) + 1
        blocks.append(f'#line {first_line} "{page}"\n{block[1]}')
    return blocks


def uncompiled_blocks(text: str, page_name: str = "") -> list[int]:
    """Returns the line of each block of code that may be C++, but that `blocks_in` wouldn't find."""
    lines = []

    def check_fence(block: re.Match[str]) -> str:
        label, code = block["label"], block["code"]
        is_compiled = block["opening"].lstrip(" ") == "```" and re.fullmatch(CPP_LABEL, label)
        is_checked = page_name in CHECKED_ELSEWHERE and re.fullmatch(CHECKED_ELSEWHERE[page_name], label)
        is_other = label in OTHER_LANGUAGES and not (label in ("", "text") and CPP_LINE.search(code))
        if not (is_compiled or is_checked or is_other):
            lines.append(text.count("\n", 0, block.start()) + 1)
        return re.sub(r".+", "fenced", block[0])

    prose = FENCE.sub(check_fence, text).splitlines()
    in_list = False
    for number, (before, line) in enumerate(pairwise(["", *prose]), 1):
        if re.match(r"\s*([-*+]|\d+\.) ", line):
            in_list = True
        elif re.match(r"\S", line) and line != "fenced":
            in_list = False
        is_indented = not before.strip() and line.expandtabs(4).startswith(" " * (8 if in_list else 4))
        if is_indented or re.search(r"<pre\b|^\W*(```|~~~)", line):
            lines.append(number)
    return sorted(lines)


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
        programs = programs_of([block for page in PAGES for block in blocks_in(page)])
        # A block often ends by naming a result.
        check_syntax(self.write_sources(programs), "-Wno-unused", *peer_flags())

    def test_no_block_of_the_manual_escapes(self) -> None:
        places = [
            f"{page}:{line}" for page in PAGES for line in uncompiled_blocks(page.read_text(), page.name)
        ]
        self.assertEqual(places, [], "Put C++ between ```cpp and ```, and other code in fences too.")

    def test_a_block_that_would_escape_is_noticed(self) -> None:
        code = "opx::Array x = opx::eye(3);"
        for block in (
            *(
                f"```{label}\n{code}\n```"
                for label in ("", "text", "c++", "C", "diff", " cpp", "cpp a.cpp", "{.cpp}")
            ),
            f"~~~cpp\n{code}\n~~~",
            f"````cpp\n{code}\n````",
            f"> ```cpp\n> {code}\n> ```",
            f"```cpp\n{code}",
            f"    {code}",
            f"\t{code}",
            f"<pre>{code}</pre>",
        ):
            self.assertEqual(uncompiled_blocks(f"Text.\n\n{block}\n"), [3], block)
        self.assertEqual(uncompiled_blocks(f'```cpp title="a.cpp"\n{code}\n```\n'), [])
        self.assertEqual(uncompiled_blocks(f"- Item.\n\n    More.\n\n    ```cpp\n    {code}\n    ```\n"), [])
