"""opx inside a program's build."""

import json
import re
import shutil
from pathlib import Path

from harness import JOBS, SOURCE, TUTORIAL_ANSWER, ProjectTest, build_fact, run


class Subproject(ProjectTest):
    def commit_working_tree(self) -> Path:
        """A repository of the files as they are now, committed or not."""
        self.need("git")
        repository = self.scratch / "opx.git"
        run("git", "init", "--bare", repository)
        git: tuple[str | Path, ...] = ("git", "-C", SOURCE, "--git-dir", repository, "--work-tree", SOURCE)
        run(*git, "add", "--all")
        tree = run(*git, "write-tree").stdout.strip()
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        commit = run(*git, *author, "commit-tree", "--no-gpg-sign", "-m", "snapshot", tree).stdout.strip()
        run(*git, "update-ref", "refs/heads/main", commit)
        return repository

    def configure_program(self, *options: str) -> Path:
        source = shutil.copytree(Path(__file__).parent / "fetching_program", self.scratch / "program")
        build = self.scratch / "build"
        url = self.commit_working_tree().as_uri()
        run(build_fact("CMAKE"), "-S", source, "-B", build, f"-DOPX_URL={url}", *options)
        return build

    def test_example_builds_by_fetch_content(self) -> None:
        # This compiles the whole library again, so it uses one SIMD target and no optimiser. It also covers a
        # machine with no CUDA toolkit.
        build = self.configure_program(
            "-DOPX_BASELINE_ONLY=ON",
            "-DCMAKE_BUILD_TYPE=Debug",
            "-DCMAKE_CXX_FLAGS_DEBUG=",
            "-DOPX_CUDA=OFF",
        )
        # Relative paths let ccache recognise the files, wherever the scratch folder is.
        run(
            build_fact("CMAKE"),
            "--build",
            build,
            "--parallel",
            str(JOBS),
            env={"CCACHE_BASEDIR": str(self.scratch)},
        )
        self.assertRegex(run(build / "app").stdout, TUTORIAL_ANSWER)

    def test_program_gets_only_an_optimised_library(self) -> None:
        build = self.configure_program(
            "-DCMAKE_BUILD_TYPE=", "-DBUILD_TESTING=ON", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
        )
        commands = [entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())]
        library = [command for command in commands if re.search(r"/opx_(objects|common)\.dir/", command)]
        self.assertTrue(library)
        for command in library:
            self.assertIn(" -O3 ", command)
        (program,) = set(commands) - set(library)
        self.assertNotRegex(program, r" -(O|W|f|D|isystem)")

        # Nothing is built, so an install rule of opx's would fail here.
        run(build_fact("CMAKE"), "--install", build, "--prefix", self.scratch / "prefix")
        self.assertFalse((self.scratch / "prefix").exists())
