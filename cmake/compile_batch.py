"""A compiler launcher that lets a unity build succeed wherever a plain one would.

Most of a file's compile time goes on its headers, so a folder compiles several times faster as one unit. But
its files may give one name to different things of their own. Such a name is renamed by a macro where that is
safe, and otherwise the files are compiled apart, as is any file that still fails among the others.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).absolute().parents[1]
INCLUDE = re.compile(r'^#include ([<"])(.+?)[>"]', re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|R"(\w*)\([\s\S]*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'"""
)
# These rely on clang-format, which starts a namespace's declarations in the first column.
ANONYMOUS_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
DECLARATION = re.compile(
    r"^(?:(?:struct|class|union|enum class|enum) (\w+)"
    r"|(?:\[\[.*?\]\] )?\w[^=({\n]*?[ *&](\w+)(?: =|[({\[;]))",
    re.MULTILINE,
)

# g++ takes an included file for a header, where a member's type from an anonymous namespace is a mistake.
PREAMBLE = '#ifndef __clang__\n#pragma GCC diagnostic ignored "-Wsubobject-linkage"\n#endif'


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text(encoding="utf-8")
        self.code = COMMENT_OR_LITERAL.sub("", self.text)
        private = COMMENT_OR_LITERAL.sub("", "".join(ANONYMOUS_NAMESPACE.findall(self.text)))
        private = re.sub(r"^template <.*", "", private, flags=re.MULTILINE)
        self.own_names = {kind or value for kind, value in DECLARATION.findall(private)}
        # Unlike anything else, an alias may be declared again with the same meaning.
        self.aliases = dict(re.findall(r"^(?:using|namespace) (\w+) = (.+);$", private, re.MULTILINE))
        self.words = set(re.findall(r"\b(?<!\.)(?<!->)(?<!::)\w+", self.code))
        self.macros = re.findall(r"^#define (\w+)", self.code, re.MULTILINE)

    def configures_a_header(self) -> bool:
        before_last_include = self.code.rpartition("#include")[0]
        return re.search(r"^#(?!include)", before_last_include, re.MULTILINE) is not None

    def can_rename(self, name: str) -> bool:
        """Not if it is also a member or another namespace's, nor if a macro or a test spells it out."""
        is_shared = re.search(rf"(\.|->|::){name}\b|^[A-Z_]+\((\w+, )?{name}[,)]", self.code, re.MULTILINE)
        return not is_shared and not (f"{name}(" in self.code and f'"{name}"' in self.text)

    def names_seen_of(self, earlier: "Source") -> set[str]:
        """The earlier file's own names that could clash with this one's, or hide what it means."""
        same = {name for name, _ in self.aliases.items() & earlier.aliases.items()}
        return (earlier.own_names & self.words) - same

    def can_follow(self, earlier: "Source") -> bool:
        if self.configures_a_header() or earlier.configures_a_header():
            return False
        return all(map(earlier.can_rename, self.names_seen_of(earlier)))

    def includes(self) -> list[str]:
        return [
            include_of(self.path.parent / found[2])
            if found[1] == '"' and (self.path.parent / found[2]).is_file()
            else found[0]
            for found in INCLUDE.finditer(self.text)
        ]


def include_of(path: Path) -> str:
    """From the root, so that ccache knows the batch in another checkout."""
    return f'#include "{os.path.relpath(path, ROOT)}"'


def partition(sources: list[Source]) -> list[list[Source]]:
    """Batches in which no file can see a name that an earlier one has to keep."""
    batches: list[list[Source]] = []
    for source in sources:
        batch = next((batch for batch in batches if all(map(source.can_follow, batch))), None)
        if batch is None:
            batches.append([source])
        else:
            batch.append(source)
    return batches


def text_of(batch: list[Source]) -> str:
    # The headers come first, out of the macros' reach.
    lines = [PREAMBLE, *dict.fromkeys(line for source in batch for line in source.includes())]
    for place, source in enumerate(batch):
        renamed = sorted({name for later in batch[place + 1 :] for name in later.names_seen_of(source)})
        suffix = re.sub(r"\W", "_", source.path.stem)
        lines += [f"#define {name} {name}_in_{suffix}" for name in renamed]
        lines += [include_of(source.path), *(f"#undef {name}" for name in renamed + source.macros)]
    return "\n".join(lines) + "\n"


class Job:
    """CMake's command for a unity file, which ends in `-MF DEPFILE -o OBJECT -c SOURCE`."""

    def __init__(self, command: list[str]) -> None:
        *self.command, _, depfile, _, output, _, _ = command
        self.depfile, self.output = Path(depfile), Path(output)
        self.objects: list[str] = []
        self.dependencies = [__file__.replace(" ", "\\ ")]

    def compile(self, batch: list[Source]) -> None:
        part = f"{self.output}.{len(self.objects)}"
        source = [str(batch[0].path)]
        if len(batch) > 1:
            Path(f"{part}.cpp").write_text(text_of(batch), encoding="utf-8")
            source = [f"-I{ROOT}", f"{part}.cpp"]
        command = [*self.command, "-MF", f"{part}.d", "-o", f"{part}.o", "-c", *source]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
        if done.returncode != 0 and len(batch) > 1:
            self.split(batch, done.stderr)
            return
        sys.stderr.write(done.stderr)
        if done.returncode != 0:
            sys.exit(1)
        self.objects.append(f"{part}.o")
        rule = Path(f"{part}.d").read_text(encoding="utf-8").partition(": ")[2].replace("\\\n", " ")
        self.dependencies += [file for file in re.findall(r"(?:\\.|\S)+", rule) if part not in file]

    def split(self, batch: list[Source], errors: str) -> None:
        def is_blamed(source: Source) -> bool:
            return re.search(rf"/{re.escape(source.path.name)}:[\d:]+ +(error|required)", errors) is not None

        blamed = list(filter(is_blamed, batch)) or batch
        # These go first, so that a real error is reported soon.
        for source in blamed:
            self.compile([source])
        if others := [source for source in batch if source not in blamed]:
            self.compile(others)
        reason = next((line for line in errors.splitlines() if "error" in line), "")
        print(f"note: compiled {', '.join(source.path.name for source in blamed)} apart, to avoid {reason}")

    def finish(self, linker: str) -> None:
        subprocess.run([linker, "-r", "-o", self.output, *self.objects], check=True)
        for file in self.objects:
            Path(file).unlink()
        dependencies = " ".join(dict.fromkeys(self.dependencies))
        self.depfile.write_text(f"{self.output}: {dependencies}\n", encoding="utf-8")


def main(linker: str, command: list[str]) -> None:
    if "/Unity/" not in command[-1]:
        os.execvp(command[0], command)
    listed = INCLUDE.findall(Path(command[-1]).read_text(encoding="utf-8"))
    job = Job(command)
    for batch in partition([Source(Path(path)) for _, path in listed]):
        job.compile(batch)
    job.finish(linker)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
