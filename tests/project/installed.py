"""opx as it is installed and packaged."""

import re
import shlex
import shutil
from pathlib import Path

from harness import JOBS, PLANTED_ANSWER, SOURCE, TUTORIAL_ANSWER, ProjectTest, build_fact, run

TUTORIAL = SOURCE / "examples/tutorial.cpp"
STD_FORMAT_PROGRAM = """
#include <opx/adapters/format.hpp>
#include <opx/opx.hpp>

int main() try {
  const opx::Array x = opx::array<float>({1, -20.5});
  std::cout << std::format("{0} {0:.2f} {1:.1f} ", x, opx::arange(2, {.dtype = opx::DType::i64}));
  std::cout << std::format("{:>4}{} {}", x.dtype(), x.shape(), x.device());
  std::cout << std::format("{:d}", x);
} catch (const std::format_error&) {
  std::cout << " refused";
}
"""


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

    def pack(self, generator: str, pattern: str) -> Path:
        config = Path(build_fact("BUILD")) / "CPackConfig.cmake"
        run(build_fact("CPACK"), "--config", config, "-G", generator, "-B", self.scratch)
        (package,) = self.scratch.glob(pattern)
        return package

    def build_by_pkg_config(self, prefix: Path, code: str) -> Path:
        (file,) = prefix.glob("**/pkgconfig/opx.pc")
        env = {"PKG_CONFIG_PATH": str(file.parent)}
        flags = shlex.split(run(self.need("pkg-config"), "--cflags", "--libs", "opx", env=env).stdout)
        source, program = self.scratch / "app.cpp", self.scratch / "app"
        source.write_text(code)
        run(build_fact("CXX"), "-std=c++20", source, "-o", program, *flags)
        self.assertRegex(run("ldd", program).stdout, rf"libopx\S* => {re.escape(str(prefix))}/")
        return program

    def test_tarball_builds_the_tutorial_by_pkg_config(self) -> None:
        prefix = self.scratch / "unpacked"
        prefix.mkdir()
        run("tar", "-xf", self.pack("TGZ", "*.tar.gz"), "-C", prefix, "--strip-components=1")
        self.assertRegex(run(self.build_by_pkg_config(prefix, TUTORIAL.read_text())).stdout, TUTORIAL_ANSWER)

        # A panic names its file and line, although the program has no debug information.
        faulty = self.build_by_pkg_config(
            prefix, "#include <opx/opx.hpp>\nint main() { opx::zeros({2}) / 0; }\n"
        )
        panic = run(faulty, env={"OPX_MODE": "any_panic", "OPX_PANIC": "log"}).stderr
        self.assertRegex(panic, r"at +\S*app\.cpp:2 in main")

    def test_brings_the_man_page_the_completions_and_the_readme(self) -> None:
        share = self.install() / "share"
        for kind, file in {
            "man": "man/man1/opx.1",
            "bash": "bash-completion/completions/opx",
            "zsh": "zsh/site-functions/_opx",
        }.items():
            self.assertEqual(
                (share / file).read_text(), run(share.parent / "bin/opx", "generate", kind).stdout
            )
        for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md"):
            links = re.findall(r"\]\((docs/[^)#]+)", (share / "doc/opx" / name).read_text())
            self.assertTrue(links, name)
            self.assertEqual([link for link in links if not (share / "doc/opx" / link).exists()], [], name)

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

    def test_deb_has_its_dependencies_and_builds_the_tutorial(self) -> None:
        self.need("dpkg-shlibdeps")
        deb = self.pack("DEB", "*.deb")
        depends = run("dpkg-deb", "--field", deb, "Depends").stdout
        for package in ("libopenblas0-openmp", "liblapacke", "libhwy", "libspdlog", "libstdc++6"):
            self.assertIn(package, depends)
        self.assertNotIn("-dev", depends)
        self.assertRegex(run("dpkg-deb", "--contents", deb).stdout, r"(?s)/bin/opx\n.*/libopx_preload\.so\n")

        root = self.scratch / "root"
        run("dpkg-deb", "--extract", deb, root)
        (library,) = root.glob("**/libopx.so")
        script = f"usr/share/gdb/auto-load/{library.resolve().relative_to(root.resolve())}-gdb.py"
        self.assertEqual(list(root.glob("**/*-gdb.py")), [root / script])
        self.assertTrue((root / "usr/share/zsh/vendor-completions/_opx").is_file())
        self.assertRegex(run(self.build_by_pkg_config(root, TUTORIAL.read_text())).stdout, TUTORIAL_ANSWER)

    def test_std_format_takes_arrays(self) -> None:
        # `./dev latest` installs a current compiler, for systems whose own has no <format>.
        probe = self.scratch / "probe.cpp"
        probe.write_text("#if __has_include(<format>)\nhas_format\n#endif\n")
        known = filter(shutil.which, (build_fact("CXX"), str(SOURCE / "build/conda/bin/g++")))
        able = [cxx for cxx in known if "has_format" in run(cxx, "-std=c++20", "-E", probe).stdout]
        if not able:
            self.skipTest("the compiler has no <format>, and ./dev latest hasn't installed one that has")
        prefix = self.install()
        (library,) = prefix.glob("**/libopx.so")
        source, program = self.scratch / "app.cpp", self.scratch / "app"
        source.write_text(STD_FORMAT_PROGRAM)
        # Another toolchain's linker doesn't search the system for what libopx needs.
        linking = (library, f"-Wl,-rpath,{library.parent}", "-Wl,--allow-shlib-undefined")
        run(
            able[0],
            "-std=c++20",
            "-Wall",
            "-Wextra",
            "-Werror",
            f"-I{prefix}/include",
            source,
            "-o",
            program,
            *linking,
        )
        self.assertEqual(run(program).stdout, "[  1.  -20.5] [  1.00 -20.50] [0.0 1.0]  f32[2] cpu refused")
