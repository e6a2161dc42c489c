"""Checks docs/reference/array-api.md against the public headers, and its figures against its own tables."""

import re
import unittest
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PAGE = (SOURCE / "docs/reference/array-api.md").read_text(encoding="utf-8")
QUOTED = re.compile(r"`([^`]+)`")

# Revision 2025.12 has 136 functions. Its linear algebra extension has 25, of which 4 are among those.
FUNCTIONS = 136 + 25 - 4


@dataclass
class Row:
    functions: list[str]
    calls: list[str]
    missing: bool = False
    narrower: bool = False


def page_rows() -> list[Row]:
    sections = {text.partition("\n")[0]: text for text in PAGE.split("\n## ")}

    def listed_in(section: str) -> list[str]:
        return QUOTED.findall(" ".join(re.findall(r"^- (.*?):", sections[section], re.MULTILINE)))

    same = QUOTED.findall(sections["The same name"].partition(":")[2])
    limited = listed_in("The same name, with limits")
    table = re.findall(r"^\| (`.*)\|(.*)\|(.*)\|$", sections["Another name"], re.MULTILINE)
    return [
        Row(same, same),
        Row(limited, limited, narrower=True),
        Row(listed_in("Missing"), [], missing=True),
        *(
            Row(QUOTED.findall(theirs), QUOTED.findall(ours), narrower=bool(lacks.strip()))
            for theirs, ours, lacks in table
        ),
    ]


def declarations() -> dict[str, str]:
    """Returns the headers' code under the prefix that the page gives its names: "", "linalg::" or "x."."""
    code = {"": "", "linalg::": "", "x.": ""}
    for header in (SOURCE / "include/opx").rglob("*.hpp"):
        text = re.sub(r"//(?! namespace).*", "", header.read_text(encoding="utf-8"))
        for prefix, block in (
            (None, r"^namespace (opx::)?(detail|cuda|mpi|cond) \{.*?^\}  // namespace (opx::)?\2"),
            ("linalg::", r"^namespace (opx::)?linalg \{.*?^\}  // namespace (opx::)?linalg"),
            ("x.", r"^class OPX_API Array \{.*?^ private:"),
        ):
            pattern = re.compile(block, re.MULTILINE | re.DOTALL)
            if prefix:
                code[prefix] += "".join(match[0] for match in pattern.finditer(text))
            text = pattern.sub("", text)
        code[""] += text
    return code


def is_declared(call: str, code: dict[str, str]) -> bool:
    """Tells whether the function exists, and whether its struct of options has the fields that are set."""
    prefix = next((prefix for prefix in ("linalg::", "x.") if call.startswith(prefix)), "")
    name = call.removeprefix(prefix).partition("(")[0]
    indent = "  " if prefix == "x." else ""
    overloads = re.findall(rf"^{indent}\S[^(=\n]* {re.escape(name)}\(([^;]*)", code[prefix], re.MULTILINE)
    fields = [
        field
        for struct in re.findall(r"(\w+Options)&", "".join(overloads))
        for listed in re.findall(rf"struct {struct} \{{.*?OPX_FIELDS\((.*?)\)", code[prefix], re.DOTALL)
        for field in re.findall(r"\w+", listed)
    ]
    return bool(overloads) and all(option in fields for option in re.findall(r"\.(\w+) =", call))


class ArrayApiPage(unittest.TestCase):
    def test_every_name_is_in_the_headers(self) -> None:
        code = declarations()
        self.assertEqual(
            [call for row in page_rows() for call in row.calls if not is_declared(call, code)], []
        )

    def test_a_wrong_name_namespace_or_option_is_noticed(self) -> None:
        code = declarations()
        for call in (
            "matmul",
            "gemm",
            "flip",
            "linalg::sum",
            "x.sum",
            "wrap_memory",
            "unique(x, {.axis = 0})",
        ):
            self.assertFalse(is_declared(call, code), call)

    def test_every_function_that_counts_has_a_name(self) -> None:
        for row in page_rows():
            if not row.missing:
                self.assertGreaterEqual(len(row.calls), len(row.functions), row.functions)

    def test_each_of_the_standards_functions_is_listed_once(self) -> None:
        names = [name for row in page_rows() for name in row.functions]
        self.assertEqual((len(names), len(set(names))), (FUNCTIONS, FUNCTIONS))

    def test_the_figures_agree_with_the_tables(self) -> None:
        rows = page_rows()
        total = sum(len(row.functions) for row in rows)
        there = sum(len(row.functions) for row in rows if not row.missing)
        narrower = sum(len(row.functions) for row in rows if row.narrower)
        stated = re.search(r"has (\d+) of the (\d+) functions, or (\d+)%.*Of those (\d+), (\d+) lack", PAGE)
        figures = [int(figure) for figure in stated.groups()] if stated else []
        self.assertEqual(figures, [there, total, 100 * there // total, there, narrower])
        self.assertGreaterEqual(there / total, 0.9)


if __name__ == "__main__":
    unittest.main()
