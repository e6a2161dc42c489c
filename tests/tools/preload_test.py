"""The preload, in programs that never heard of opx."""

import re
import sys
from pathlib import Path

from harness import PLANTED_ANSWER, build_fact, run
from tool_test import ABORTED, ToolTest, calls_in, python

DEBIAN_PYTHON = "/usr/bin/python3"
NAN_PANIC = "P.A.N.I.C.! Op.Z() contains {} NaN value(s)\n"


class Netlib(ToolTest):
    """Tests the reference BLAS, whose CBLAS calls its Fortran routines. Some arguments are invalid."""

    def setUp(self) -> None:
        super().setUp()
        self.folder = Path(build_fact("NETLIB"))
        if not (self.folder / "xblat1d").exists():
            self.skipTest("libblas-test isn't installed")

    def check(self, program: str, data: str | None) -> None:
        script = (
            f"cd {self.scratch} && {self.folder / program} <{self.folder / data if data else '/dev/null'}"
        )
        script += " && cat *.out 2>/dev/null; rm -f *.out"
        env = {"LD_LIBRARY_PATH": str(self.folder), "OPX_MODE": "all,any_panic"}
        report, done = self.profile("sh", "-c", script, status=0, **env)
        self.assertRegex(done.stdout, "PASS", program)
        self.assertNotRegex(done.stdout + done.stderr, r"FAIL|FATAL|SUSPECT|\*\*\*|P.A.N.I.C", program)
        calls = calls_in(report)
        if data is None:
            tested = re.findall(r"number +\d+ +(?:CBLAS_)?(\w+?)(?:_SUB)?\s", done.stdout)
            self.assertEqual({name.lower() for name in tested} - calls.keys(), set(), program)
            self.assertGreaterEqual(len(tested), 10)
            return
        self.assertIn("END OF TESTS", done.stdout)
        expected: dict[str, int] = {}
        for name, count in re.findall(r"(\w+) +PASSED THE [A-Z -]*\( *(\d+) CALLS", done.stdout):
            routine = name.lower().removeprefix("cblas_")
            expected[routine] = expected.get(routine, 0) + int(count)
        self.assertEqual(calls.keys(), expected.keys(), program)
        for routine, count in expected.items():
            # The extra calls come from the tests of error exits.
            self.assertIn(calls[routine] - count, range(100), f"{program}: {routine}")

    def test_fortran_programs_pass_and_each_call_counts_once(self) -> None:
        for letter in "sdcz":
            for level in (1, 2, 3):
                self.check(f"xblat{level}{letter}", None if level == 1 else f"{letter}blat{level}.in")

    def test_cblas_programs_pass_and_each_call_counts_once(self) -> None:
        for letter in "sdcz":
            for level in (1, 2, 3):
                self.check(f"x{letter}cblat{level}", None if level == 1 else f"{letter}in{level}")


class NumPy(ToolTest):
    """Runs Debian's NumPy, which loads the system's BLAS with RTLD_LOCAL."""

    def numpy(self, code: str) -> list[str]:
        if not Path("/usr/lib/python3/dist-packages/numpy").exists():
            self.skipTest("python3-numpy isn't installed")
        return [DEBIAN_PYTHON, "-I", "-c", "import numpy as np\n" + code]

    def test_shows_dsyrk_and_dpotrf(self) -> None:
        report, _ = self.profile(*self.numpy("x = np.random.rand(50, 7); np.linalg.cholesky(x.T @ x)"))
        rows = {row["routine"]: row for row in report["blas"]}
        self.assertEqual([rows["dsyrk"][key] for key in ("n", "k", "calls", "flops")], [7, 50, 1, 7 * 8 * 50])
        self.assertEqual([rows["dpotrf"][key] for key in ("n", "calls")], [7, 1])
        (site,) = (row for row in report["sites"] if row["op"] == "dpotrf")
        self.assertEqual((site["file"], site["line"]), ("<string>", 2))

    def test_inf_times_zero_in_matmul_panics(self) -> None:
        code = "a = np.ones((3, 4)); a[1, 2] = np.inf; a @ np.zeros((4, 5))"
        report, done = self.profile(
            *self.numpy(code), status=ABORTED, OPX_MODE="nan_panic", OPX_PANIC_ON="new"
        )
        self.assertTrue(done.stderr.startswith(NAN_PANIC.format(5)), done.stderr)
        for part in ("dgemm(m=3, n=5, k=4)", "<string>:2", "c[1, 0] = nan", "a held an Inf"):
            self.assertIn(part, done.stderr)
        self.assertEqual([(row["op"], row["nan"]) for row in report["panics"]], [("dgemm", 5)])

    def test_lapack_gives_the_same_bits_and_counts_no_query_or_inner_call(self) -> None:
        program = self.numpy(
            "from numpy.linalg import *\n"
            "for dtype in 'dD':\n"
            "  x = np.random.default_rng(1).random((40, 30)).astype(dtype); s = x[:30]\n"
            "  results = [*svd(x), *svd(x.T, False), *eigh(s), *eig(s), *qr(x), *lstsq(x, x, -1)]\n"
            "  results += [inv(s), det(s)]\n"
            "  print([np.asarray(result).tobytes().hex() for result in results])"
        )
        report, done = self.profile(*program, OPX_MODE="all,any_panic")
        self.assertEqual(done.stdout, run(*program, env={"OMP_NUM_THREADS": "1"}).stdout)
        once = ["dsyevd", "zheevd", "dorgqr", "zungqr"]
        once += [letter + stem for letter in "dz" for stem in ("geev", "geqrf", "gelsd", "gesv", "getrf")]
        calls = calls_in(report)
        # NumPy tests its BLAS as it starts, and copies LAPACK's operands with it.
        calls = {name: count for name, count in calls.items() if name not in ("sdot", "dcopy", "zcopy")}
        self.assertEqual(calls, {"dgesdd": 2, "zgesdd": 2} | dict.fromkeys(once, 1))


class Regions(ToolTest):
    def test_a_panic_counts_exactly_what_was_written(self) -> None:
        # Its hundreds of processes need write no report.
        program = ("env", "-u", "OPX_RUN_FOLDER", sys.executable, "-BS", "written_regions.py")
        _, done = self.profile(*program, OPX_MODE="nan_panic", OPX_PANIC="log")
        self.assertRegex(done.stdout, r"^(\d{3}) of \1\n", done.stderr)


class Panics(ToolTest):
    def panics(self, code: str, **env: str) -> dict[str, tuple[int, int]]:
        """The NaNs and Infs of each routine's first panic."""
        settings = {"OPX_MODE": "any_panic", "OPX_PANIC": "log", **env}
        report, _ = self.profile(*python("load()\n" + code), status=0, **settings)
        return {row["op"]: (row["nan"], row["inf"]) for row in report["panics"]}

    def test_each_mode_watches_its_own(self) -> None:
        code = "fortran('dscal', 3, 2.0, [1e308, nan, -inf], 1)"
        self.assertEqual(self.panics(code, OPX_MODE="NAN_PANIC"), {"dscal": (1, 0)})
        self.assertEqual(self.panics(code, OPX_MODE="inf_panic"), {"dscal": (0, 2)})
        self.assertEqual(self.panics(code, OPX_PANIC_ON="new"), {"dscal": (0, 1)})
        self.assertEqual(self.panics(code, OPX_MODE="all"), {})
        self.assertEqual(self.panics(code, OPX_PANIC_SKIP="log, DSCAL"), {})

    def test_a_missing_value_of_r_is_no_panic(self) -> None:
        code = "import struct; na = struct.unpack('d', struct.pack('Q', 0x7FF00000000007A2))[0]\n"
        self.assertEqual(self.panics(code + "fortran('dscal', 3, 2.0, [na, nan, na], 1)"), {"dscal": (1, 0)})

    def test_new_follows_each_element_to_what_was_read(self) -> None:
        code = (
            # Row 0 inherits a NaN. Row 1 makes two, which count as new because c isn't read.
            "fortran('dgemm', 'N', 'N', 2, 2, 1, 1.0, [nan, inf], 2, [0, 0], 1, 0.0, [nan] * 4, 2)\n"
            # The band's corner isn't read. Its first diagonal element is, and reaches only y[0].
            "fortran('dsbmv', 'U', 3, 1, 1.0, [0, nan, 0, 1, 0, inf], 2, [1, 1, 0], 1, 0.0, [0] * 3, 1)\n"
            "fortran('dgbmv', 'N', 2, 2, 0, 1, 1.0, [nan, inf, 0, 1], 2, [0, 1], 1, 0.0, [0] * 2, 1)\n"
            # x runs backwards, so its Inf meets the other.
            "fortran('daxpy', 2, 1.0, [inf, 1], -1, [nan, -inf], 1)\n"
            "fortran('ddot', 2, [nan, 1], 1, [1, 1], 1)"
        )
        expected = {"dgemm": (2, 0), "dsbmv": (1, 0), "dgbmv": (1, 0), "daxpy": (1, 0)}
        self.assertEqual(self.panics(code, OPX_PANIC_ON="new"), expected)

    def test_returned_values_and_eigenvalues_are_checked(self) -> None:
        code = (
            "fortran('zdotc', 1, [1, 0], 1, [1, nan], 1); fortran('dasum', 2, [1e308, 1e308], 1)\n"
            "fortran('dsyev', 'V', 'U', 2, [1e308] * 4, 2, [0] * 2, [0] * 64, 64, 0)\n"
            "fortran('dgesvd', 'N', 'N', 2, 2, [1e308] * 4, 2, [0] * 2, [nan], 1, [nan], 1, [0] * 64, 64, 0)"
        )
        self.assertEqual(
            self.panics(code), {"zdotc": (1, 0), "dasum": (0, 1), "dsyev": (0, 1), "dgesvd": (0, 1)}
        )

    def test_nothing_is_checked_that_was_not_written(self) -> None:
        code = (
            "fortran('dgemv', 'N', 2, 2, 1.0, None, 1, None, 1, 1.0, None, 1)\n"  # lda is too small.
            "fortran('dgemm', 'N', 'N', 1, 1, 0, 1.0, None, 1, None, 1, 1.0, [nan], 1)\n"
            "fortran('daxpy', 1, 0.0, [1], 1, [nan], 1); fortran('dcopy', 1, [nan], 1, [0], 1)\n"
            "fortran('dpotrf', 'L', 2, [-1, nan, 0, 1], 2, 0)\n"
            "fortran('dgels', 'N', 2, 1, 1, [1, 2, nan], 3, [1, 2, nan], 3, [nan] * 64, 64, 0)\n"
            "fortran('dposv', 'L', 2, 1, [4, 1, nan, 4], 2, [1, 2, nan], 3, 0)\n"
            "fortran('dpotri', 'U', 2, [4, nan, 1, 4], 2, 0)\n"
            "fortran('dgetri', 1, [2, nan], 2, 1, [nan] * 64, 64, 0)\n"
            "fortran('dgetrs', 'N', 1, 1, [2], 1, 1, [1, nan], 2, 0)"
        )
        self.assertEqual(self.panics(code), {})

    def test_log_goes_on_and_tells_of_each_site_once(self) -> None:
        program = python("load(); [fortran('dscal', 2, nan, [1, 2], 1) for _ in range(3)]; print('ended')")
        report, done = self.profile(*program, OPX_MODE="any_panic", OPX_PANIC="log")
        self.assertEqual((done.stdout, done.stderr.count(NAN_PANIC.format(2))), ("ended\n", 1))
        self.assertRegex(done.stderr, r"inherited: alpha already held a NaN(.|\n)*dscal at .*, 3 time\(s\)")
        self.assertEqual([row["count"] for row in report["panics"]], [3])


class Calls(ToolTest):
    def test_exports_only_wrappers_and_links_no_blas(self) -> None:
        symbols = run("nm", "-Dj", "--defined-only", build_fact("PRELOAD")).stdout.split()
        real = run("nm", "-Dj", "--defined-only", build_fact("OPENBLAS")).stdout.split()
        self.assertGreater(len(symbols), 300)
        standard = {re.sub(r"^scipy_|64_$", "", symbol) for symbol in symbols}
        self.assertEqual(standard - set(real) - {f"cblas_{x}gemm_batch" for x in "sdcz"}, {"_exit"})
        self.assertNotRegex(run("ldd", build_fact("PRELOAD")).stdout, "blas|lapack|libopx")

    def test_takes_little_of_each_stack(self) -> None:
        """glibc puts a preloaded library's thread-local variables on the stack, however small that is."""
        segments = [line.split() for line in run("readelf", "-lW", build_fact("PRELOAD")).stdout.splitlines()]
        (size,) = (int(fields[5], 16) for fields in segments if fields[:1] == ["TLS"])
        self.assertLess(size, 256)

    def test_a_child_that_skips_the_exit_handlers_is_recorded(self) -> None:
        code = """
            load()
            if os.fork() == 0:
                [fortran('dscal', 1, 1.0, [1], 1) for _ in range(7)]
                os._exit(0)
            os.wait()
        """
        report, _ = self.profile(*python(code))
        self.assertEqual(calls_in(report), {"dscal": 7})

    def test_threads_add_up_and_a_forked_child_starts_empty(self) -> None:
        code = """
            import threading
            load()
            work = lambda: [fortran('daxpy', 2, 1.0, [1] * 4, 2, [1] * 4, -3) for _ in range(500)]
            threads = [threading.Thread(target=work) for _ in range(4)]
            [thread.start() for thread in threads]; [thread.join() for thread in threads]
            fortran('dscal', 1, 1.0, [1], 1) if os.fork() == 0 else os.wait()
        """
        report, _ = self.profile(*python(code))
        self.assertEqual((calls_in(report), report["processes"]), ({"daxpy": 2000, "dscal": 1}, 2))
        (row,) = (row for row in report["blas"] if row["routine"] == "daxpy")
        self.assertEqual((row["increments"], row["flops"]), ([2, -3], 8000))
        for op in report["ops"]:
            self.assertEqual(sum(calls for _, calls in op["durations"]), op["calls"])
            self.assertAlmostEqual(op["durations"][-1][0] / op["max_ns"], 1, delta=0.11)

    def test_rows_are_bounded_and_the_costliest_sizes_stay(self) -> None:
        # The mock's dasum waits for as many microseconds as its increment says.
        code = """
            load('MOCK'); x = doubles([0])
            for n in range(3000): fortran('dasum', n, x, 300_000 if n == 1500 else 0)
        """
        report, _ = self.profile(*python(code))
        self.assertEqual(calls_in(report), {"dasum": 3000})
        self.assertLessEqual(len(report["blas"]), 1024)
        self.assertIn(1500, [row.get("n") for row in report["blas"]])

    def test_few_tiny_calls_are_timed_but_all_are_counted(self) -> None:
        # The mock's dnrm2 waits for as many microseconds as its first element says.
        code = """
            load('MOCK'); one = by_reference(1)
            for x in ([doubles([0])] * 999 + [doubles([2000])]) * 30: everywhere.dnrm2_(one, x, one)
        """
        (op,) = self.profile(*python(code))[0]["ops"]
        self.assertEqual((op["calls"], op["bytes"]), (30_000, 8 * 30_000))
        self.assertEqual(sum(calls for _, calls in op["durations"]), 30_000)
        self.assertLess(sum(calls for ns, calls in op["durations"] if ns > 1_500_000), 30)

    def test_a_size_that_is_often_slow_is_always_timed(self) -> None:
        code = """
            load('MOCK'); one = by_reference(1)
            for x in ([doubles([0])] * 19 + [doubles([200])]) * 200: everywhere.dnrm2_(one, x, one)
        """
        (op,) = self.profile(*python(code))[0]["ops"]
        self.assertGreaterEqual(sum(calls for ns, calls in op["durations"] if ns > 100_000), 200)

    def test_untimed_calls_keep_their_sizes_when_rows_are_evicted(self) -> None:
        code = """
            load(); x = doubles([0] * 3000)
            def work(sizes):
                for n in sizes:
                    for _ in range(150 if n % 10 == 0 else 1): everywhere.cblas_ddot(n, x, 1, x, 1)
            import threading
            thread = threading.Thread(target=work, args=[range(1, 3000)]); thread.start()
            work([10, 20] * 10); thread.join()
        """
        sizes = [*range(1, 3000), *[10, 20] * 10]
        calls = [150 if n % 10 == 0 else 1 for n in sizes]
        rows = self.profile(*python(code))[0]["blas"]
        self.assertEqual(sum(row["calls"] for row in rows), sum(calls))
        self.assertEqual(
            sum(row["flops"] for row in rows), sum(2 * n * k for n, k in zip(sizes, calls, strict=True))
        )

    def test_an_untimed_call_panics(self) -> None:
        code = """
            load(); one = by_reference(1)
            for x in ([doubles([0])] * 499 + [doubles([nan])]) * 20: everywhere.dasum_(one, x, one)
        """
        report, _ = self.profile(*python(code), OPX_MODE="nan_panic", OPX_PANIC="log")
        self.assertEqual([row["count"] for row in report["panics"]], [20])

    def test_a_range_of_eigenvalues_is_read_at_each_call(self) -> None:
        code = """
            load(); room = lambda: [0] * 99
            for last in (1, 2, 1):
                fortran('dsyevr', 'N', 'I', 'U', 2, [1, 0, 0, 1], 2, 0.0, 0.0, 1, last, 0.0, 0,
                        room(), room(), 2, room(), room(), 99, room(), 99, 0)
        """
        (op,) = self.profile(*python(code))[0]["ops"]
        self.assertEqual(op["bytes"], 8 * (3 * 3 + 1 + 2 + 1))

    def test_calls_through_an_unwrapped_routine_have_their_own_lines(self) -> None:
        # A module's name says whether it is a BLAS or LAPACK.
        library, program = self.scratch / "liblapack_mock.so", self.scratch / "program.so"
        for copy in (library, program):
            copy.write_bytes(Path(build_fact("MOCK")).read_bytes())
        # A thread that Python didn't start has native sites, and a C function can be its whole work.
        code = f"""
            mock, thread = ctypes.CDLL('{program}'), ctypes.c_ulong()
            routine = ctypes.CDLL('{library}').unwrapped_routine
            everywhere.pthread_create(ctypes.byref(thread), None, mock.call_from_two_lines, routine)
            everywhere.pthread_join(thread, None)
        """
        sites = self.profile(*python(code))[0]["sites"]
        found = {row["source"].partition("// ")[2]: row["calls"] for row in sites}
        self.assertEqual(found, {"900 calls": 900, "300 calls": 300})

    def test_a_call_in_a_constructor_has_its_whole_time(self) -> None:
        # The loader starts the later of two preloads first.
        script = f'MOCK_WAIT_WHILE_LOADING=50000 LD_PRELOAD="$LD_PRELOAD:{build_fact("MOCK")}" /bin/true'
        (op,) = self.profile("sh", "-c", script)[0]["ops"]
        self.assertGreater(op["ns"], 45_000_000)

    def test_a_batch_is_recorded_by_group_and_checked_by_item(self) -> None:
        code = """
            load('MOCK')
            array = lambda kind, *values: (kind * len(values))(*values)
            integers = lambda *values: array(ctypes.c_int64, *values)
            def batch(*matrices):
                kept.extend(doubles(matrix) for matrix in matrices)
                return array(ctypes.c_void_p, *map(ctypes.addressof, kept[-3:]))
            kept, plain, ones = [], array(ctypes.c_int, 111, 111), integers(1, 1)
            # The first item inherits a NaN from c, and the last makes one.
            everywhere.cblas_dgemm_batch(
                102, plain, plain, ones, ones, integers(1, 2), doubles([1, 1]),
                batch([1], [2], [inf, 1]), ones,
                batch([1], [3], [0, 1]), integers(1, 2), doubles([1, 0]), batch([nan], [1], [0]), ones,
                ctypes.c_int64(2), integers(2, 1))
            print(*(matrix[0] for matrix in kept[-3:]))
        """
        report, done = self.profile(*python(code), OPX_MODE="nan_panic", OPX_PANIC="log", OPX_PANIC_ON="new")
        rows = {(row["routine"], row["k"], row.get("items", 1), row["flops"]) for row in report["blas"]}
        self.assertEqual((done.stdout, rows), ("nan 7.0 nan\n", {("dgemm", 1, 2, 4), ("dgemm", 2, 1, 4)}))
        self.assertIn("c[0, 0] = nan, in item 2", done.stderr)
        self.assertEqual([row["count"] for row in report["panics"]], [1])

    def test_a_native_site_is_the_line_in_the_debug_information(self) -> None:
        code = "load('MOCK').scale_on_a_thread(by_reference(1), doubles([1]))"
        # clang writes no table of address ranges.
        as_by_clang = self.scratch / "mock.so"
        run("objcopy", "--remove-section=.debug_aranges", build_fact("MOCK"), as_by_clang)
        for mock in (build_fact("MOCK"), str(as_by_clang)):
            (site,) = self.profile(*python(code), PROJECT_MOCK=mock)[0]["sites"]
            self.assertEqual(Path(site["file"]).name, "blas_mock.cpp")
            source = Path(site["file"]).read_text().splitlines()[site["line"] - 1].strip()
            self.assertEqual(site["source"], source)
            self.assertIn("The test looks for this line", source)

    def test_says_that_a_blas_is_called_unseen(self) -> None:
        unseen = "load(mode=os.RTLD_LOCAL).dscal_(*map(by_reference, (1, 2.0, [1], 1)))"
        self.assertRegex(self.profile(*python(unseen))[0]["notes"][-1], "libopenblas.* looks its routines up")
        seen = "load(); fortran('dscal', 1, 2.0, [1], 1)"
        self.assertEqual(self.profile(*python(seen))[0]["notes"], [])

    def test_says_that_a_blas_has_other_names_only_of_a_blas(self) -> None:
        # The mock's only product is cblas_dgemm_batch.
        mock = Path(build_fact("MOCK")).read_bytes()
        (self.scratch / "libblas_renamed.so").write_bytes(mock)
        (self.scratch / "libflexiblas_back_end.so").write_bytes(mock)
        (self.scratch / "libblast.so").write_bytes(mock.replace(b"dgemm", b"align"))
        code = f"""
            load(); fortran('dscal', 1, 2.0, [1], 1)
            for name in os.listdir('{self.scratch}'): ctypes.CDLL('{self.scratch}/' + name)
        """
        (note,) = self.profile(*python(code))[0]["notes"]
        self.assertRegex(note, "libblas_renamed.so was loaded.* other names")

    def test_lapacke_is_seen_through_and_its_query_not_counted(self) -> None:
        code = """
            load()
            lapacke = ctypes.CDLL('liblapacke.so.3')
            lapacke.LAPACKE_dgeqrf(102, 2, 2, doubles([1, 2, 3, 4]), 2, doubles([0, 0]))
        """
        report, _ = self.profile(*python(code))
        self.assertEqual(calls_in(report), {"dgeqrf": 1})
        self.assertNotIn("lapack", report["sites"][0]["file"])

    def test_opx_reports_its_own_blas_calls_once(self) -> None:
        report, done = self.profile(build_fact("OUTLIERS"), self.planted_table(), OPX_PANIC_SKIP="dgemm")
        self.assertEqual(done.stdout, PLANTED_ANSWER)
        self.assertEqual(calls_in(report), {"dsyrk": 1, "dpotrf": 1, "dtrsm": 1, "idamax": 1})
        self.assertIn("divide", [row["name"] for row in report["ops"]])

    def test_a_tail_call_finds_a_local_library_and_keeps_errno_and_the_flags(self) -> None:
        code = """
            mock = ctypes.CDLL(os.environ['PROJECT_MOCK'], use_errno=True)
            libm = ctypes.CDLL('libm.so.6')
            for value in (1.0, 1.0, nan):
                arguments = [by_reference(argument) for argument in (1, 2.0, [value], 1)]
                call, test = mock.tail_call, libm.fetestexcept
                libm.feclearexcept(-1); call(*arguments)
                print(test(-1), ctypes.get_errno(), arguments[2][0])
        """
        report, done = self.profile(*python(code), OPX_MODE="any_panic", OPX_PANIC="log")
        self.assertEqual(done.stdout, run(*python(code)).stdout)
        self.assertEqual(calls_in(report), {"dscal": 3})

    def test_wide_integers_hidden_lengths_and_worker_threads(self) -> None:
        code = """
            load('MOCK')
            fortran('dscal', 1 - 2**32, nan, None, 1)  # In 32 bits, the length is 1.
            info = ctypes.c_int64()
            fortran('dpotrf', 'Lower', 1, [nan], 1, ctypes.byref(info))
            print(info.value >> 32)
        """
        report, done = self.profile(*python(code), OPX_MODE="any_panic")
        self.assertEqual((done.stdout, calls_in(report)), ("5\n", {"dscal": 1, "dpotrf": 1}))

    def test_counting_goes_on_after_a_longjmp(self) -> None:
        code = "load('MOCK').call_and_escape(by_reference(1), doubles([1])); fortran('dscal', 1, 1.0, [1], 1)"
        self.assertEqual(calls_in(self.profile(*python(code))[0]), {"dscal": 1})

    def test_a_routine_that_no_library_has_is_named(self) -> None:
        _, done = self.profile(*python("fortran('dgemm')"), status=127)
        self.assertIn("dgemm_ was called, but no library", done.stderr)
