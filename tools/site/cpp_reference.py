"""An MkDocs hook that adds the C++ reference: a page for each public header, and the lists of its index."""

import re
from itertools import groupby
from pathlib import Path

from header_page import FOLDER, INTERNAL, HeaderPage, Target, table, targets_of
from headers import Header, read_headers
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

INDEX = f"{FOLDER}/index.md"

# Each public header is under one subject. Those in adapters/ need no entry.
SUBJECTS = {
    "Arrays": "opx array creation dtype dims scalar limits io",
    "Elementwise ops": "elementwise operands arithmetic math comparison logic selection neural fuse",
    "Reductions and scans": "reduce condition distance scan order",
    "Rearranging": "indexing rearrange shapes",
    "Linear algebra and layers": "linalg lapack sparse layers",
    "Random numbers": "random generator",
    "Diagnostics": "config error profiler replay site",
    "Ops by name, and your own": "execute host_op",
    "Memory and devices": "workspace compression device cuda mpi gradient",
    "Adapters": "",
}


def by_subject(headers: list[Header]) -> dict[str, list[Header]]:
    left = {header.name: header for header in headers}
    subjects = {subject: [left.pop(name) for name in names.split()] for subject, names in SUBJECTS.items()}
    subjects["Adapters"] += [left.pop(name) for name in list(left) if name.startswith("adapters/")]
    if left:
        raise PluginError(f"Add {', '.join(left)} to SUBJECTS in tools/site/cpp_reference.py.")
    return subjects


def included_by(name: str, headers: list[Header]) -> set[str]:
    includes = {header.name: header.includes for header in headers}
    found = [name]
    for includer in found:
        found += [header for header in includes.get(includer, []) if header not in found]
    return set(found)


def list_of_headers(subjects: dict[str, list[Header]], page: HeaderPage) -> list[str]:
    blocks = ["## Headers"]
    for subject, headers in subjects.items():
        links = [f"[{header.name}.hpp]({header.name}.md)" for header in headers]
        sentences = [page.prose(re.split(r"(?<=\.)\s", header.introduction)[0]) for header in headers]
        blocks += [f"### {subject}", table({"header": links, "contents": sentences})]
    return blocks


def list_of_names(targets: dict[str, list[Target]]) -> list[str]:
    def word(name: str) -> str:
        return name.rpartition("::")[2].lower()

    blocks = ["## All names {data-search-exclude}"]
    names = sorted((name for name in targets if not re.search(r"\boperator\b|<", name)), key=word)
    for letter, alike in groupby(names, lambda name: word(name)[0]):
        links = [
            f"[`{name}`]({target.header}.md#{target.anchor})"
            + (f" ({target.header})" if len(targets[name]) > 1 else "")
            for name in alike
            for target in targets[name]
        ]
        blocks.append(f"**{letter.upper()}** {' '.join(links)}\n{{.names}}")
    return blocks


def with_ops_linked(page: str, targets: dict[str, list[Target]]) -> str:
    """Links each row of the table of ops to the function of that name, if there is one."""

    def link(row: re.Match[str]) -> str:
        found = targets.get(row["op"].replace(".", "::")) or targets.get(f"Array::{row['op']}")
        return f"| [{row['call']}](cpp/{found[0].header}.md#{found[0].anchor})" if found else row[0]

    return re.sub(r"^\| (?P<call>`(?P<op>[\w.]+)\(.*?`)", link, page, flags=re.MULTILINE)


def add_to_nav(subjects: dict[str, list[Header]], config: MkDocsConfig) -> None:
    reference = next(section["Reference"] for section in config["nav"] if "Reference" in section)
    reference[0]["C++ reference"] += [
        {subject: [f"{FOLDER}/{header.name}.md" for header in headers]}
        for subject, headers in subjects.items()
    ]


def on_files(files: Files, config: MkDocsConfig) -> None:
    everything = read_headers(Path(config.config_file_path).resolve().parent / "include/opx")
    headers = [header for header in everything if header.name not in INTERNAL]
    subjects = by_subject(headers)
    targets = targets_of(headers)
    in_opx_hpp = included_by("opx", headers)
    for header in headers:
        markdown = HeaderPage(header, targets).markdown(header.name in in_opx_hpp)
        files.append(File.generated(config, f"{FOLDER}/{header.name}.md", content=markdown))
    index = files.src_uris[INDEX]
    lists = [*list_of_headers(subjects, HeaderPage(Header("index", []), targets)), *list_of_names(targets)]
    index.content_string = "\n\n".join([index.content_string, *lists])
    ops = files.src_uris["reference/ops.md"]
    ops.content_string = with_ops_linked(ops.content_string, targets)
    add_to_nav(subjects, config)
