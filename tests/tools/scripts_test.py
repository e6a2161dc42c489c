"""`opx run` of R scripts, and of Python scripts with the packages as pip installs them."""

import os
import sys
import textwrap
from pathlib import Path

from harness import build_fact, run
from tool_test import ABORTED, Report, ToolTest, calls_in


def marked_lines(code: str) -> set[tuple[str, int]]:
    """Each line's comment names the routines that it calls."""
    lines = enumerate(textwrap.dedent(code).splitlines(), 1)
    return {(routine, number) for number, line in lines for routine in line.partition("  # ")[2].split()}


def lines_in(report: Report, script: Path) -> set[tuple[str, int]]:
    return {(row["op"], row["line"]) for row in report["sites"] if row["file"] == str(script)}


class Lines(ToolTest):
    """OPX_TEST_PYTHONS may list further interpreters, as PATH lists folders."""

    def test_each_call_has_its_own_line(self) -> None:
        code = """
            import ctypes, dataclasses, os, threading
            ctypes.CDLL(os.environ['PROJECT_OPENBLAS'], os.RTLD_GLOBAL)
            blas, x = ctypes.CDLL(None), (ctypes.c_double * 1)()
            def größe():
                blas.cblas_dasum(1, x, 1)  # dasum
                yield
                blas.cblas_dasum(1, x, 1)  # dasum
            for _ in range(100):
                list(größe())
                [blas.cblas_dnrm2(1, x, 1) for _ in range(2)]  # dnrm2
            threading.Thread(target=lambda: blas.cblas_idamax(1, x, 1)).start()  # idamax
            library = {'blas': blas, 'x': x}
            exec(compile('def f(): blas.cblas_sasum(1, x, 1)', '/a/site-packages/f.py', 'exec'), library)
            library['f']()  # sasum
            plain = type('Plain', (), {'__init__': eval(compile(
                'lambda self: [blas.cblas_isamax(1, x, 1), None][1]', '/a/site-packages/g.py', 'eval'))})
            data = dataclasses.make_dataclass('Data', [], namespace={'__post_init__': plain.__init__})
            for _ in range(100):
                plain()  # isamax
                data()  # isamax
            for cell in range(20):
                exec(compile('\\n' * cell + 'blas.cblas_snrm2(1, x, 1)', f'cell {cell}', 'exec'))
        """
        script = self.scratch / "größe 表.py"
        script.write_text(textwrap.dedent(code))
        for python in filter(None, [sys.executable, *os.environ.get("OPX_TEST_PYTHONS", "").split(":")]):
            with self.subTest(python):
                report, _ = self.profile(python, script)
                self.assertEqual(lines_in(report, script), marked_lines(code))
                site = next(row for row in report["sites"] if row["op"] == "dasum")
                self.assertEqual((site["function"], site["calls"]), ("größe", 100))
                self.assertEqual(site["source"], "blas.cblas_dasum(1, x, 1)  # dasum")
                constructed = [row["calls"] for row in report["sites"] if row["op"] == "isamax"]
                self.assertEqual(constructed, [100, 100])
                cells = {(row["file"], row["line"]) for row in report["sites"] if row["op"] == "snrm2"}
                self.assertEqual(cells, {(f"cell {cell}", cell + 1) for cell in range(20)})


class WheelToolTest(ToolTest):
    """This holds no test of its own."""

    def script(self, package: str, code: str) -> list[str | Path]:
        python = os.environ.get("OPX_TEST_WHEELS_PYTHON", build_fact("WHEELS_PYTHON"))
        probe = f"import importlib.util; print(importlib.util.find_spec('{package}') is not None)"
        if not Path(python).exists() or run(python, "-c", probe).stdout != "True\n":
            self.skipTest(f"{python} has no {package}")
        (self.scratch / "script.py").write_text(textwrap.dedent(code))
        return [python, self.scratch / "script.py"]

    def check(self, package: str, code: str) -> None:
        """The script prints its results' bits."""
        program = self.script(package, code)
        report, done = self.profile(*program, OPX_MODE="all,any_panic")
        self.assertEqual(marked_lines(code) - lines_in(report, Path(program[1])), set())
        self.assertEqual({row["file"] for row in report["sites"]}, {str(program[1])})
        self.assertEqual(report["notes"], [])
        self.assertEqual(done.stdout, run(*program, env={"OMP_NUM_THREADS": "1"}).stdout)


class Wheels(WheelToolTest):
    def test_numpy_and_scikit_learn(self) -> None:
        code = """
            import numpy as np
            from sklearn import cluster, decomposition, linear_model
            show = lambda x: print(x.tobytes().hex())
            x = np.random.default_rng(1).random((60, 8))
            show(x @ x[:8])  # dgemm
            show(np.linalg.cholesky(x.T @ x))  # dsyrk dpotrf
            show(np.vdot(x * 1j, x + 1j))  # zdotc
            show(linear_model.Ridge().fit(x, x[:, 0]).coef_)  # dgemv
            show(linear_model.Lasso(0.001).fit(x, x[:, 0]).coef_)  # ddot
            show(decomposition.PCA(svd_solver='full').fit(x).components_)  # dgesdd
            show(cluster.KMeans(3, random_state=0).fit(x).cluster_centers_)  # dgemm
        """
        self.check("sklearn", code)

    def test_inf_times_zero_panics_at_its_line(self) -> None:
        code = "import numpy as np\na = np.ones((3, 4)); a[1, 2] = np.inf\na @ np.zeros((4, 5))\n"
        program = self.script("numpy", code)
        report, done = self.profile(*program, status=ABORTED, OPX_MODE="nan_panic")
        self.assertRegex(done.stderr, rf"called as scipy_cblas_dgemm64_\n  at +{program[1]}:3 ")
        self.assertEqual([(row["line"], row["nan"]) for row in report["panics"]], [(3, 5)])

    def test_each_driver_is_read_rightly(self) -> None:
        """A misread argument would crash, or change a size, or hide the NaN, or show one that isn't there."""
        code = """
            import sys
            import numpy as np
            from scipy.linalg import lapack
            for letter, dtype in zip('sdcz', 'fdFD'):
                a = (np.eye(5) * 9 + 1).astype(dtype)
                b = np.ones((5, 2), dtype)
                b[0, 0] = float(sys.argv[1])
                pick = lambda *stems: getattr(lapack, letter + stems[-1 if letter in 'cz' else 0])
                for options in ({}, {'range': 'I', 'il': 2, 'iu': 3}, {'range': 'V', 'vl': 10, 'vu': 20}):
                    pick('syevr', 'heevr')(a, **options)
                pick('sygvd', 'hegvd')(a, a); pick('ggev')(a, a); pick('gees')(lambda *x: 0, a)
                pick('pstrf')(a); pick('gecon')(a, 1); pick('pocon')(a, 1); pick('trcon')(a)
                pick('gelss')(a, b); pick('gelsy')(a, b, np.zeros(5, 'i'), 0.01, 999)
                pick('gtsv')(a[0, 1:], a.diagonal(), a[0, 1:], b)
                pick('sysv', 'hesv')(a, b); pick('sytrs', 'hetrs')(*pick('sytrf', 'hetrf')(a)[:2], b)
                qr, _, tau = pick('geqp3')(a)[:3]
                pick('ormqr', 'unmqr')('L', 'N', qr, tau, b, 999)
        """
        program = self.script("scipy", code)
        shared = "ggev gees pstrf gecon pocon trcon gelss gelsy gtsv geqp3"
        stems = {"sd": "syevr sygvd sysv sytrs sytrf ormqr", "cz": "heevr hegvd hesv hetrs hetrf unmqr"}
        names = {
            x + stem for letters, own in stems.items() for x in letters for stem in f"{own} {shared}".split()
        }
        report, _ = self.profile(*program, "1", OPX_MODE="any_panic")
        rows = [row for row in report["blas"] if row["routine"] != "sdot"]
        self.assertEqual({row["routine"] for row in rows}, names)
        self.assertEqual({row.get("m", row["n"]) for row in rows}, {5})
        report, _ = self.profile(*program, "nan", OPX_MODE="any_panic", OPX_PANIC="log")
        solvers = ("gelss", "gelsy", "gtsv", "sv", "trs", "mqr")
        found = {row["op"]: row["nan"] for row in report["panics"]}
        self.assertEqual(found, {name: 5 for name in names if name.endswith(solvers)})


class PyTorch(WheelToolTest):
    def test_its_own_copy_of_mkl_is_seen(self) -> None:
        code = """
            import torch
            show = lambda x: print(x.numpy().tobytes().hex())
            torch.manual_seed(1)
            x = torch.rand(4, 30, 30)
            show(x[0] @ x[1])  # sgemm
            show(x @ x)  # sgemm
            show(torch.linalg.eigh(x[0]).eigenvalues)  # ssyevd
            show(torch.vdot(x[0, 0] * 1j, x[0, 1] + 1j))
        """
        self.check("torch", code)


class R(ToolTest):
    def script(self, code: str) -> list[str | Path]:
        start = "set.seed(1); x <- matrix(rnorm(240), 30); y <- rnorm(30); g <- crossprod(x)\n"
        (self.scratch / "script.R").write_text(start + textwrap.dedent(code))
        return [self.need("Rscript"), "--default-packages=stats", self.scratch / "script.R"]

    def test_its_routines_are_seen_and_give_the_same_bits(self) -> None:
        code = """
            show <- function(result) cat(sprintf('%a', unlist(result)), '\\n')
            show(x %*% g); show(g %*% g[, 1])  # dsyrk dgemm dgemv
            show(solve(g)); show(backsolve(chol(g), g))  # dgesv dgecon dpotrf dtrsm
            show(eigen(g)); show(Mod(eigen(x[1:8, ])$values))  # dsyevr dgeev
            show(svd(x)); show(coef(lm(y ~ x)))  # dgesdd dnrm2 ddot daxpy
        """
        program = self.script(code)
        report, done = self.profile(*program, OPX_MODE="all,any_panic")
        self.assertEqual({routine for routine, _ in marked_lines(code)} - calls_in(report).keys(), set())
        self.assertEqual([calls_in(report)[name] for name in ("dgesv", "dsyevr", "dgesdd")], [1, 1, 1])
        self.assertEqual(done.stdout, run(*program, env={"OMP_NUM_THREADS": "1"}).stdout)

    def test_na_passes_and_a_nan_that_is_made_panics(self) -> None:
        # By default, R multiplies matrices that hold NA in a loop of its own.
        code = """
            options(matprod = 'blas'); x[3, 2] <- NA
            cat(sum(is.na(x %*% g)), sum(is.na(solve(g, x[3, ]))), '\\n'); flush(stdout())
            backsolve(matrix(c(1, 0, 1, 1), 2), c(Inf, Inf))
        """
        report, done = self.profile(*self.script(code), status=ABORTED, OPX_MODE="nan_panic")
        self.assertEqual(done.stdout.split(), ["8", "8"])
        self.assertLessEqual({"dgemm", "dgesv"}, calls_in(report).keys())
        self.assertEqual([(row["op"], row["nan"]) for row in report["panics"]], [("dtrsm", 1)])
