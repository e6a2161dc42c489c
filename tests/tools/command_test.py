"""The subcommands other than `run`."""

import csv
import json
import struct
from pathlib import Path

from harness import SOURCE, build_fact, run
from tool_test import ToolTest, opx

NAN = float("nan")
INF = float("inf")


class Usage(ToolTest):
    def test_help_version_and_wrong_calls(self) -> None:
        self.assertRegex(opx("--help").stdout, r"(?s)info.*ops.*run.*report.*diff.*replay.*check")
        self.assertIn("--threshold", opx("diff", "--help").stdout)
        self.assertRegex(opx("--version").stdout, r"^opx \d+\.\d+\.\d+\n$")
        self.assert_refused("Usage")
        self.assert_refused("frobnicate", "frobnicate")
        self.assert_refused("required", "check")

    def test_info_shows_the_settings(self) -> None:
        self.assertRegex(opx("info", OPX_THREADS="37").stdout, r"(?s)OpenBLAS.*37|37.*OpenBLAS")
        self.assert_refused("OPX_MODE=fast", "info", OPX_MODE="fast")

    def test_info_warns_of_blas_kernels_that_are_older_than_the_cpu(self) -> None:
        flags = Path("/proc/cpuinfo").read_text().split()
        if "avx2" not in flags or "DYNAMIC_ARCH" not in opx("info").stdout:
            self.skipTest("it takes AVX2, and an OpenBLAS that chooses its kernels at run time")
        self.assertIn("its Prescott kernels are older", opx("info", OPENBLAS_CORETYPE="Prescott").stdout)
        newest = "SkylakeX" if "avx512vl" in flags else "Haswell"
        described = opx("info", OPENBLAS_CORETYPE=newest).stdout
        self.assertIn(newest, described)
        self.assertNotIn("Warning", described)

    def test_ops_are_listed_and_filtered(self) -> None:
        self.assertRegex(opx("ops").stdout, r"(?m)^add\(x, y\) +pairwise +\S")
        self.assertRegex(opx("ops", "POTRF").stdout, r"(?m)^linalg\.potrf\(")
        self.assertNotIn("add(", opx("ops", "POTRF").stdout)
        self.assert_refused("no op matches", "ops", "frobnicate")

    def test_variables_in_the_shell_leave_the_command_alone(self) -> None:
        report = self.scratch / "mine.json"
        mine = (SOURCE / "tests/formats/profile-v1.json").read_text()
        report.write_text(mine)
        table = self.scratch / "nan.csv"
        table.write_text("1,nan\n")
        env = {"OPX_MODE": "all,any_panic", "OPX_REPORT": str(report), "OPX_DUMP": str(self.scratch)}
        for words, status in ((["info"], 0), (["ops"], 0), (["report", report], 0), (["check", table], 1)):
            self.assertEqual(opx(*map(str, words), status=status, **env).stderr, "")
        self.assertEqual(report.read_text(), mine)
        self.assertEqual(set(self.scratch.iterdir()), {report, table})


class Reports(ToolTest):
    def report(self, name: str, ns: int) -> Path:
        op = {"name": "sum", "class": "reduce", "calls": 3, "ns": ns, "bytes": 8}
        lists: dict[str, list[object]] = {"ops": [op], "sites": [], "blas": [], "panics": []}
        (self.scratch / name).write_text(json.dumps({"format": "opx-profile", "version": 1, **lists}))
        return self.scratch / name

    def test_merges_and_converts(self) -> None:
        files = (self.report("a.json", 1000), self.report("b.json", 234))
        self.assertEqual(opx("report", "-o", self.scratch / "sum.json", *files).stdout, "")
        (op,) = json.loads((self.scratch / "sum.json").read_text())["ops"]
        self.assertEqual((op["calls"], op["ns"]), (6, 1234))
        opx("report", *files, "-o", self.scratch / "sum.html")
        self.assertIn("<html", (self.scratch / "sum.html").read_text())

    def test_text_fits_the_columns(self) -> None:
        text = opx("report", SOURCE / "tests/formats/profile-v1.json", COLUMNS="60").stdout
        self.assertIn(max(map(len, text.splitlines())), range(40, 61))

    def test_diff_finds_a_regression_past_the_threshold_and_the_floor(self) -> None:
        before, after = self.report("a.json", 1_000_000), self.report("b.json", 1_300_000)
        self.assertIn("sum", opx("diff", before, after, status=1).stdout)
        opx("diff", after, before)
        opx("diff", before, after, "--threshold", "25", status=1)
        opx("diff", before, after, "--threshold", "35")
        opx("diff", before, after, "--floor", "35")
        self.assert_refused("--threshold", "diff", before, after, "--threshold", "nan")

    def test_a_bad_file_is_named_with_the_reason(self) -> None:
        good = self.report("good.json", 1)
        (self.scratch / "cut.json").write_text(good.read_text()[:-9])
        (self.scratch / "other.json").write_text("{}")
        (self.scratch / "folder.json").mkdir()
        reasons = {"cut": "cut off", "other": "opx-profile", "absent": "No such file", "folder": "directory"}
        for name, reason in reasons.items():
            for command in ("report", "diff"):
                self.assert_refused(f"{name}.json: .*{reason}", command, good, self.scratch / f"{name}.json")
        self.assert_refused("ends in .txt", "report", good, "-o", self.scratch / "out.pdf")


class Replay(ToolTest):
    def setUp(self) -> None:
        super().setUp()
        dumps = self.scratch / "dumps"
        dumps.mkdir()
        env = {"OPX_MODE": "any_panic", "OPX_DUMP": str(dumps)}
        run(build_fact("OUTLIERS"), self.constant_column(), env=env, status=1)
        (self.dump,) = dumps.iterdir()

    def test_panics_again_and_dumps_nothing(self) -> None:
        env = {"OPX_PANIC": "abort", "OPX_PANIC_SKIP": "divide", "OPX_DUMP": str(self.dump.parent)}
        text = opx("replay", self.dump, "--device", "cpu", status=1, **env).stdout
        panic = r"P.A.N.I.C.! Op.Z\(\) contains 3 NaN"
        self.assertRegex(text, rf"(?s)^Recorded:\n{panic}.*outliers.cpp.*Replayed on cpu:\n{panic}")
        self.assertNotIn("hint", text.partition("Replayed")[2])
        self.assertEqual(list(self.dump.parent.iterdir()), [self.dump])

    def test_says_so_if_it_does_not_panic(self) -> None:
        for file in self.dump.glob("*.npy"):
            header, newline, values = file.read_bytes().partition(b"\n")
            file.write_bytes(header + newline + struct.pack("d", 1) * (len(values) // 8))
        self.assertIn("Replayed on cpu: it didn't panic.", opx("replay", self.dump).stdout)

    def test_warns_of_an_operand_that_was_overwritten(self) -> None:
        self.assertNotIn("Warning", opx("replay", self.dump, status=1).stdout)
        file = self.dump / "dump.json"
        dump = json.loads(file.read_text())
        dump["operands"][0]["overwritten"] = True
        file.write_text(json.dumps(dump))
        self.assertIn("Warning: the op had overwritten x", opx("replay", self.dump, status=1).stdout)

    def test_a_damaged_dump_or_a_wrong_device_is_refused(self) -> None:
        self.assert_refused("no device", "replay", self.dump, "--device", "cuda:x")
        self.assert_refused("(?i)cuda", "replay", self.dump, "--device", "cuda:99")
        self.assert_refused("absent", "replay", self.scratch / "absent")
        for file in (min(self.dump.glob("*.npy")), self.dump / "dump.json"):
            file.write_bytes(file.read_bytes()[:-12])
            self.assert_refused(file.name, "replay", self.dump)


class Check(ToolTest):
    def npy(
        self, name: str, descr: str, shape: tuple[int, ...], values: bytes, fortran: bool = False
    ) -> Path:
        header = repr({"descr": descr, "fortran_order": fortran, "shape": shape}).ljust(117) + "\n"
        (self.scratch / name).write_bytes(b"\x93NUMPY\1\0\x76\0" + header.encode() + values)
        return self.scratch / name

    def test_counts_each_kind_and_finds_the_first(self) -> None:
        files = {
            self.npy("f.npy", "<f2", (2, 3), struct.pack("6e", 0, NAN, 0, INF, -INF, INF), True): (
                "f16[2, 3], 1 NaN, 2 +Inf, 1 -Inf, the first at [0, 2]"
            ),
            self.npy("c.npy", "<c8", (2,), struct.pack("4f", 1, 2, 3, -INF)): (
                "c64[2], 0 NaN, 0 +Inf, 1 -Inf, the first at [1]"
            ),
            self.npy(
                "s.npy", "<f8", (), struct.pack("d", NAN)
            ): "f64[], 1 NaN, 0 +Inf, 0 -Inf, the first at []",
        }
        self.assertEqual(
            opx("check", *files, status=1).stdout, "".join(f"{f}: {t}\n" for f, t in files.items())
        )

    def test_clean_files_pass(self) -> None:
        files = (
            self.npy("i.npy", "|i1", (2,), b"ab"),
            self.npy("e.npy", "<f4", (0, 3), b""),
            self.constant_column(),
        )
        self.assertEqual(opx("check", *files).stdout.count("no NaN or Inf"), 3)

    def test_goes_on_after_an_unreadable_file(self) -> None:
        cut = self.npy("cut.npy", "<f8", (9,), b"1234")
        bad = self.npy("nan.npy", "<f8", (1,), struct.pack("d", NAN))
        done = opx("check", cut, self.scratch / "absent.npy", bad, status=2)
        self.assertRegex(done.stderr, r"(?s)cut\.npy.*absent\.npy")
        self.assertIn("1 NaN", done.stdout)


class Tables(ToolTest):
    def table(self, text: str) -> Path:
        (self.scratch / "t.csv").write_text(text)
        return self.scratch / "t.csv"

    def rows_of(self, file: Path) -> list[list[str]]:
        return list(
            csv.reader(file.read_text().splitlines(), delimiter="," if file.suffix == ".csv" else "\t")
        )

    def test_convert_keeps_the_header(self) -> None:
        for output in (self.scratch / "t.tsv", self.scratch / "t.csv"):
            self.assertEqual(opx("convert", self.table('"mass, g",,n\n1.5,2.5,3.5\n'), output).stderr, "")
            self.assertEqual(self.rows_of(output), [["mass, g", "", "n"], ["1.5", "2.5", "3.5"]])
        opx("convert", self.table("2021,2022\n0.5,1.5\n"), output, "--header")
        self.assertEqual(self.rows_of(output), [["2021", "2022"], ["0.5", "1.5"]])

    def test_convert_keeps_the_header_of_numpy(self) -> None:
        table, output = self.table("# a,b,c\n1.5,2.5,3.5\n"), self.scratch / "t.tsv"
        self.assertEqual(opx("convert", table, output).stderr, "")
        self.assertEqual(self.rows_of(output), [["a", "b", "c"], ["1.5", "2.5", "3.5"]])
        opx("convert", table, output, "--columns", "a")
        self.assertEqual(self.rows_of(output), [["a"], ["1.5"]])

    def test_convert_keeps_integers_and_floats_apart(self) -> None:
        output = self.scratch / "t.tsv"
        for text in ("2021,2022,2023\n7,-8,9\n", "1.0,2.0\n3.0,4.0\n", "1e+22,nan\n"):
            opx("convert", self.table(text), output)
            self.assertEqual(output.read_text(), text.replace(",", "\t"))
        for text in ("9223372036854775808", "-0"):
            opx("convert", self.table(text), output)
            self.assertEqual(output.read_text(), f"{float(text)}\n")

    def test_convert_takes_no_part_of_the_header_for_a_value(self) -> None:
        output = self.scratch / "t.tsv"
        for name in ("-0", "layer-0", "v1.5"):
            opx("convert", self.table(f"{name},b\n1,-02\n"), output, "--header")
            self.assertEqual(self.rows_of(output), [[name, "b"], ["1", "-2"]])

    def test_convert_replaces_its_input_only_if_nothing_is_lost(self) -> None:
        for loss, text, *options in (
            ("row of units", "a,b\nm,s\n1,2\n"),
            ("titles or comments", "a,b\n1,2\n# a remark\n"),
            ("empty row", "a,b\n1,2\n,\n"),
            ("row numbers", ",a\n0,5\n1,\n"),
            ("more digits", "a\n0.12345678901234567890123\n"),
            ("isn't picked", "a,b\n1,2\n", "--columns", "a"),
            ("changes 1 of", "a\n0.123456789012\n", "--dtype", "f32"),
        ):
            table = self.table(text)
            self.assert_refused(
                f"replace the input.*{loss}", "convert", table, f"{self.scratch}/./t.csv", *options
            )
            self.assertEqual(table.read_text(), text)
        for text in ("x1;x2\n1,5;NA\n", 'x1,x2\n"1,5",\n'):
            opx("convert", self.table(text), table)
            self.assertEqual(self.rows_of(table), [["x1", "x2"], ["1.5", "nan"]])

    def test_convert_picks_a_column_and_says_what_it_leaves_out(self) -> None:
        table, output = self.table("Birds\nid,mass\n,g\nA,1.5\n"), self.scratch / "t.tsv"
        done = opx("convert", table, output, "--columns", "Mass")
        self.assertEqual(self.rows_of(output), [["mass"], ["1.5"]])
        self.assertRegex(done.stderr, r"(?s)line 3 is skipped as a row of units.*1 line\(s\) of titles")

    def test_convert_keeps_every_digit_or_stops(self) -> None:
        table, output = self.table("t\n1700000000123456789\n"), self.scratch / "t.tsv"
        self.assert_refused("line 2, column 1.*option dtype", "convert", table, output)
        opx("convert", table, output, "--dtype", "i64")
        self.assertEqual(self.rows_of(output), [["t"], ["1700000000123456789"]])

    def test_convert_counts_what_a_codec_changes(self) -> None:
        table, output = self.table("0.5,300,nan\n"), self.scratch / "t.bin"
        self.assertIn("changes 3 of the 3", opx("convert", table, output, "--codec", "INT8").stderr)
        self.assertEqual(opx("convert", table, output, "--codec", "FLOAT16").stderr, "")

    def test_both_count_the_empty_rows_at_the_end(self) -> None:
        table = self.table("a,b\n1,2\n,\n,\n")
        self.assertIn("skipped 2 empty row(s)", opx("check", table).stderr)
        self.assertIn("skipped 2 empty row(s)", opx("convert", table, self.scratch / "t.npy").stderr)
        self.assert_refused("line 2 has only empty cells", "check", self.table("a,b\n,\n1,2\n3,4\n,\n"))
