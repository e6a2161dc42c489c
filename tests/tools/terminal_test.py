"""What the command does at a terminal: its help, man page, completions and progress bar."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
from pathlib import Path

from harness import SOURCE, build_fact, run
from tool_test import ToolTest, opx

ERASED = "\r\x1b[K"


class Terminal:
    """A process on a pseudo-terminal of 60 columns."""

    def __init__(self, *command: str | Path, folder: Path) -> None:
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
        env = {**os.environ, "TERM": "xterm", "HOME": str(folder)}
        self.process = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, cwd=folder, env=env, start_new_session=True
        )
        os.close(slave)
        self.text = ""

    def read_until(self, pattern: str) -> re.Match[str]:
        """Returns the next match, and forgets the text up to its end."""
        while not (found := re.search(pattern, self.text)):
            if not select.select([self.master], [], [], 60)[0]:
                raise AssertionError(f"{pattern} never came after {self.text!r}")
            self.text += os.read(self.master, 4096).decode(errors="replace")
        self.text = self.text[found.end() :]
        return found

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)


class TerminalToolTest(ToolTest):
    def terminal(self, *command: str | Path) -> Terminal:
        terminal = Terminal(*command, folder=self.scratch)
        self.addCleanup(terminal.close)
        return terminal


class Pages(ToolTest):
    def test_the_manuals_page_is_current(self) -> None:
        page = (SOURCE / "docs/reference/command.md").read_text()
        self.assertEqual(page, opx("generate", "markdown").stdout, "run ./dev docs")

    def test_each_help_fits_the_terminal_and_gives_the_exit_status(self) -> None:
        names = re.findall(r"(?m)^  ([a-z]+)  ", opx("--help").stdout)
        self.assertIn("convert", names)
        for name in names:
            text = opx(name, "--help", COLUMNS="72", OPX_MODE="wrong").stdout
            self.assertRegex(text, rf"(?s)Usage: opx {name}.*\nExit status: ")
            self.assertLessEqual(max(map(len, text.splitlines())), 72)
        self.assert_refused("one of: man", "generate", "fish")


class ManPage(ToolTest):
    def test_renders_with_no_warning(self) -> None:
        page = self.scratch / "opx.1"
        page.write_text(opx("generate", "man").stdout)
        done = run(self.need("groff"), "-man", "-ww", "-Tascii", "-P-cbou", page)
        self.assertEqual(done.stderr, "")
        self.assertRegex(
            done.stdout, r"(?s)NAME\n +opx - .*opx diff \[OPTION...\] BEFORE AFTER.*--floor PERCENT"
        )


class CompletionToolTest(TerminalToolTest):
    def check_completions(self, shell: Terminal, setup: str) -> None:
        (self.scratch / "weights.npy").touch()
        (self.scratch / "wedge").mkdir()
        # In place of the command, a function shows the words that the shell has completed.
        os.write(
            shell.master, f"{setup}; opx() {{ printf '<%s>\\n' \"=$*\"; }}; PS1=ready$((1 + 1))\n".encode()
        )
        for typed, completed in {
            "conv\t": "convert",
            "--vers\t": "--version",
            "check wei\t": "check weights.npy",
            "check --no\t": "check --no-header",
            "convert --dtype bf\t": "convert --dtype bf16",
            "convert --dtype=bf\t": "convert --dtype=bf16",
            "convert --codec GZ\t": "convert --codec GZIP",
            "report -o wei\t": "report -o weights.npy",
            "replay we\t": "replay wedge",
            "run --mode all,nan\t": "run --mode all,nan_panic",
            "run -- mkfif\t": "run -- mkfifo",
            "run -- cat wei\t": "run -- cat weights.npy",
        }.items():
            shell.read_until("ready2")
            os.write(shell.master, f"opx {typed}\n".encode())
            self.assertEqual(shell.read_until(r"<=(.*)>")[1].rstrip("/,"), completed)


class Bash(CompletionToolTest):
    def test_completes(self) -> None:
        (self.scratch / "script").write_text(opx("generate", "bash").stdout)
        self.check_completions(self.terminal("bash", "--norc", "-i"), "source ./script")


class Zsh(CompletionToolTest):
    def test_completes(self) -> None:
        (self.scratch / "_opx").write_text(opx("generate", "zsh").stdout)
        setup = "fpath=($PWD $fpath); autoload compinit; compinit -u -D"
        self.check_completions(self.terminal(self.need("zsh"), "-f", "-i"), setup)


class Progress(TerminalToolTest):
    """A named pipe holds the command up until the test has seen the bar."""

    def test_check_shows_a_bar_only_on_a_terminal_and_erases_it(self) -> None:
        piped, shown = self.scratch / "piped", self.scratch / ("shown" + "n" * 80)
        os.mkfifo(piped)
        os.mkfifo(shown)
        command = [build_fact("OPX"), "check", str(piped)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as earlier:
            with piped.open("w") as pipe:
                terminal = self.terminal(build_fact("OPX"), "check", shown.name)
                line = terminal.read_until(r"\r(\[ *### *\] +\d+ s  reading shown+)\x1b\[K")[1]
                pipe.write("1,2\n")
            self.assertEqual(earlier.communicate()[1], b"")
        self.assertEqual(len(line), 59)
        shown.write_text("1,nan\n")
        terminal.read_until(re.escape(ERASED + shown.name) + r": f64\[1, 2\], 1 NaN.*\r\n")
        self.assertEqual(terminal.process.wait(), 1)

    def test_convert_shows_the_share_that_is_written(self) -> None:
        mebibyte = 1 << 20
        header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({16 * mebibyte},)}}\n".encode()
        elements = bytes(range(256)) * (16 * mebibyte // 256)
        (self.scratch / "in.npy").write_bytes(
            b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + elements
        )
        os.mkfifo(self.scratch / "out.raw")
        terminal = self.terminal(build_fact("OPX"), "convert", "in.npy", "out.raw")
        with (self.scratch / "out.raw").open("rb") as pipe:
            first = pipe.read(9 * mebibyte)
            terminal.read_until(r"\[#{10} {10}\]  50% +\d+ s  writing out.raw")
            self.assertTrue(first + pipe.read() == elements)
        terminal.read_until(re.escape(ERASED) + "$")
        self.assertEqual(terminal.process.wait(), 0)
