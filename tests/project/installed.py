"""opx as it is installed and packaged."""

import re
import shutil
from pathlib import Path

from harness import JOBS, PLANTED_ANSWER, SOURCE, ProjectTest, build_fact, run


class Installed(ProjectTest):
    def install(self) -> Path:
        """Gives the prefix, which has been moved since: a tarball is unpacked anywhere."""
        run(build_fact("CMAKE"), "--install", build_fact("BUILD"), "--prefix", self.scratch / "first")
        return (self.scratch / "first").rename(self.scratch / "prefix")

    def build_example(self, prefix: Path) -> Path:
        source = shutil.copytree(SOURCE / "examples", self.scratch / "examples")
        build = self.scratch / "build"
        run(build_fact("CMAKE"), "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
        run(build_fact("CMAKE"), "--build", build, "--target", "outliers", "--parallel", str(JOBS))
        return build / "outliers"

    def test_example_builds_by_find_package(self) -> None:
        prefix = self.install()
        example = self.build_example(prefix)
        self.assertEqual(run(example, self.planted_table()).stdout, PLANTED_ANSWER)
        self.assertIn(str(prefix), run("ldd", example).stdout)

    def test_package_asks_for_no_dependency(self) -> None:
        files = list(self.install().glob("**/cmake/opx/*.cmake"))
        self.assertTrue(files)
        for file in files:
            code = re.sub(r"#.*", "", file.read_text())
            self.assertNotRegex(code, r"find_dependency|find_package|LINK_(DEPENDENT_)?LIBRARIES", file.name)
            self.assertNotIn(str(SOURCE), code, file.name)

    def test_needs_no_cuda_to_load_and_brings_no_fake_cuda(self) -> None:
        prefix = self.install()
        (library,) = prefix.glob("**/libopx.so")
        self.assertNotRegex(run("ldd", library).stdout, r"lib(cuda|nvrtc|cublas|cusolver)")
        libraries = {file.name.partition(".")[0] for file in prefix.glob("**/*.so*")}
        self.assertEqual(libraries, {"libopx", "libopx_preload"})

    def test_command_finds_the_library_and_the_preload_in_its_prefix(self) -> None:
        # The loader splits LD_PRELOAD at blanks.
        prefix = self.install().rename(self.scratch / "my prefix")
        self.assertRegex(run("ldd", prefix / "bin/opx").stdout, rf"libopx\S* => {re.escape(str(prefix))}/")
        maps = run(prefix / "bin/opx", "run", "--", "cat", "/proc/self/maps").stdout
        self.assertRegex(maps, rf"{re.escape(str(prefix))}/.*/libopx_preload\.so")

    def test_blas_and_lapacke_reach_the_linked_openblas(self) -> None:
        example = self.build_example(self.install())
        # The example's matrices are too small to reach BLAS, so every symbol is bound at the start.
        bindings = run(example, self.planted_table(), env={"LD_DEBUG": "bindings", "LD_BIND_NOW": "1"}).stderr
        for symbol in ("cblas_dsyrk", "dpotrf_"):
            # The system's default may be this very file, so the folder has to match too.
            providers = re.findall(rf" to (\S+) \[\d+\]: normal symbol `{symbol}'", bindings)
            linked = Path(build_fact("OPENBLAS"))
            found = {(Path(path).parent.resolve(), Path(path).resolve()) for path in providers}
            self.assertEqual(found, {(linked.parent.resolve(), linked.resolve())}, symbol)

    def test_library_exports_only_its_own_symbols(self) -> None:
        (library,) = self.install().glob("**/libopx.so")
        symbols = run("nm", "--dynamic", "--defined-only", "--demangle", library).stdout.splitlines()
        own = re.compile(r"\w+ \w ((typeinfo|typeinfo name|vtable) for )?opx::")
        self.assertTrue(symbols)
        self.assertEqual([symbol for symbol in symbols if not own.match(symbol)], [])

    def test_deb_depends_on_what_the_library_loads(self) -> None:
        self.need("dpkg-shlibdeps")
        config = Path(build_fact("BUILD")) / "CPackConfig.cmake"
        run(build_fact("CPACK"), "--config", config, "-G", "DEB", "-B", self.scratch)
        (deb,) = self.scratch.glob("*.deb")
        depends = run("dpkg-deb", "--field", deb, "Depends").stdout
        for package in ("libopenblas0-openmp", "liblapacke", "libhwy", "libspdlog", "libstdc++6"):
            self.assertIn(package, depends)
        self.assertNotIn("-dev", depends)
        self.assertRegex(run("dpkg-deb", "--contents", deb).stdout, r"(?s)/bin/opx\n.*/libopx_preload\.so\n")
