"""gdb's pretty-printers, with a stripped library."""

from pathlib import Path

from harness import SOURCE, ProjectTest, build_fact, run

DTYPES = "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64 c64 c128"
EXPECTED = {
    "matrix": "f32[2, 3] on cpu, strides [3, 1] = {1, 2, 3, 4, 5, 6.5}",
    "view": "f32[3, 2] on cpu, strides [-1, 3] = {3, 6.5, 2, 5, 1, 4}",
    "deep": "i64[1, 1, 1, 1, 1, 1, 2] on cpu, strides [2, 2, 2, 2, 2, 2, 1] = {0, 1}",
    "-elements 3 -- large": "i64[1000000] on cpu, strides [1] = {0, 1, 2...}",
    "lone": "f32[] on cpu, strides [] = {21.5}",
    "none": "no array",
    "empty": "f32[0, 2] on cpu, strides [2, 1]",
    "text": "utf8[2] on cpu, strides [1], read-only = {'a\\nb', ''}",
    "packed": "f32[2, 3] on cpu, strides [3, 1], compressed",
    "stale": "f32[2, 3] on cpu, strides [3, 1], its workspace's scope has ended",
    "scratch": "f32[3] on cpu, strides [1] = {2, 4, 6}",
    "shape": "[4, 5]",
    "device": "cuda:1",
    "site": "app.cpp:7",
    "half": "1.5",
    "brain": "-2.5",
    **{
        f"each_dtype._M_impl._M_start[{place}]": f"{dtype}[2] on cpu, strides [1] = "
        + {"bool": "{false, true}", "c64": "{0+0j, 3+0j}", "c128": "{0+0j, 3+0j}"}.get(dtype, "{0, 3}")
        for place, dtype in enumerate(DTYPES.split())
    },
}


class Debugger(ProjectTest):
    def run_gdb(self, commands: list[str], *files: Path) -> str:
        options = ["-nx", "-batch", "-iex", f"add-auto-load-safe-path {self.scratch}"]
        options += [word for command in commands for word in ("-ex", command)]
        # The last command can't fail, so that the exit status hides no output.
        done = run(
            "gdb", *options, "-ex", "echo", *files, env={"OMP_NUM_THREADS": "1", "DEBUGINFOD_URLS": ""}
        )
        if "Operation not permitted" in done.stderr and "ptrace" in done.stderr:
            self.skipTest("gdb may not trace a program here")
        self.assertNotIn("Python Exception", done.stdout + done.stderr)
        return done.stdout

    def test_prints_arrays_in_a_process_and_in_its_core_file(self) -> None:
        self.need("gdb")
        prefix, program, core = (self.scratch / name for name in ("prefix", "debugged", "core"))
        run(build_fact("CMAKE"), "--install", build_fact("BUILD"), "--prefix", prefix, "--strip")
        (library,) = prefix.glob("**/libopx.so")
        source = Path(__file__).with_name("debugged.cpp")
        linking = (library, f"-Wl,-rpath,{library.parent}")
        run(build_fact("CXX"), "-std=c++20", "-g", f"-I{SOURCE}/include", source, "-o", program, *linking)

        prints = ["up", *(f"print {expression}" for expression in EXPECTED)]
        # At the start of `main`, the variables hold garbage.
        start = ["break main", "run", "info locals", "break inspect", "continue"]
        live = self.run_gdb([*start, *prints, f"generate-core-file {core}"], program)
        for output in (live, self.run_gdb(prints, program, core)):
            printed = [line.partition(" = ")[2] for line in output.splitlines() if line.startswith("$")]
            self.assertEqual(printed, list(EXPECTED.values()))
