"""cmake/compile_batch.py builds the program that compiling each file alone would."""

import sys

from harness import SOURCE, ProjectTest, build_fact, run

HEADER = "#pragma once\nstruct Table { int rows = 100; };\ninline int shared(int) { return 1; }\n"
MAIN = '#include <cstdio>\nint one();\nint two();\nint main() { std::printf("%d %d", one(), two()); }\n'


def source(private: str, function: str, value: str) -> str:
    return (
        f'#include "header.hpp"\nnamespace {{\n{private}\n}}  // namespace\n'
        f"int {function}() {{ return {value}; }}\n"
    )


class Batches(ProjectTest):
    def compile(self, one: str, two: str, status: int = 0) -> str:
        """Gives what the launcher printed."""
        files = {"one.cpp": one, "two.cpp": two, "main.cpp": MAIN}
        unity = "".join(f'#include "{self.scratch / name}"\n' for name in files)
        (self.scratch / "Unity").mkdir()
        for name, text in {**files, "header.hpp": HEADER, "Unity/all.cxx": unity}.items():
            (self.scratch / name).write_text(text)
        launcher = (sys.executable, SOURCE / "cmake/compile_batch.py", self.need("ld"))
        outputs = ("-MF", self.scratch / "all.d", "-o", self.scratch / "all.o")
        command = (build_fact("CXX"), "-std=c++20", "-MD", *outputs, "-c", self.scratch / "Unity/all.cxx")
        done = run(*launcher, *command, status=status)
        return done.stdout + done.stderr

    def answer(self) -> str:
        run(build_fact("CXX"), self.scratch / "all.o", "-o", self.scratch / "program")
        return run(self.scratch / "program").stdout

    def units(self) -> int:
        return len(list(self.scratch.glob("all.o.*.d")))

    def test_equal_names_are_renamed_in_one_unit(self) -> None:
        printed = self.compile(source("int rows = 3;", "one", "rows"), source("int rows = 4;", "two", "rows"))
        self.assertEqual((printed, self.units(), self.answer()), ("", 1, "3 4"))

    def test_a_private_overload_takes_no_call_from_a_later_file(self) -> None:
        self.compile(
            source("int shared(char) { return 2; }", "one", "shared('a')"), source("", "two", "shared('a')")
        )
        self.assertEqual(self.answer(), "2 1")

    def test_a_name_that_is_also_a_member_parts_the_files(self) -> None:
        one = source("int rows = 3;", "one", "rows + Table{}.rows")
        printed = self.compile(one, source("int rows = 4;", "two", "rows"))
        self.assertEqual((printed, self.units(), self.answer()), ("", 2, "103 4"))

    def test_a_clash_that_only_the_compiler_sees_is_noted_and_avoided(self) -> None:
        printed = self.compile(
            source("enum { size = 3 };", "one", "size"), source("enum { size = 4 };", "two", "size")
        )
        self.assertIn("compiled two.cpp apart", printed)
        self.assertEqual(self.answer(), "3 4")
        for name in ("one.cpp", "two.cpp", "main.cpp", "header.hpp"):
            self.assertIn(name, (self.scratch / "all.d").read_text())

    def test_a_real_error_fails_with_the_compilers_words(self) -> None:
        printed = self.compile(source("", "one", "1"), source("", "two", "missing"), status=1)
        self.assertRegex(printed, r"two\.cpp:5:.*missing")
        self.assertFalse((self.scratch / "all.o").exists())
