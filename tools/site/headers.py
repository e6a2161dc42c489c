"""Reads the public declarations of include/opx.

Doxygen parses the C++. The comments come straight from the source, since they are already Markdown.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

SUFFIX = "__overload"
DOXYFILE = """
RECURSIVE = YES
EXTRACT_ALL = YES
EXCLUDE_SYMBOLS = detail
MACRO_EXPANSION = YES
PREDEFINED = OPX_API= OPX_FIELDS(...)=
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
QUIET = YES
"""

# These types are the library's plumbing. Each is shown as what a caller passes for it.
SHOWN_AS = {
    r"^Operand$": "const Array&",
    r"detail::IndexAt": "std::int64_t",
    r"detail::NameAt": "std::string_view",
    r"detail::StreamAt": "std::ostream&",
    r"detail::HasWords": "class",
    r"detail::EigenMap<T>": "Eigen::Map<...>",
    r"detail::FusedOuts<.*>": "std::array<Array, count>",
}


@dataclass
class Declaration:
    kind: str
    """Doxygen's word for it, such as "function", "struct", "enum", "enumvalue", "typedef" or "variable"."""
    name: str
    """The name with its scopes, but without `opx::`."""
    line: int
    head: list[str] = field(default_factory=list)
    """The lines of code up to the parameters. The last has the name."""
    parameters: list[str] | None = None
    tail: str = ""
    type: str = ""
    """The type of a variable or an alias, or that of a function's options."""
    default: str = ""
    comment: str = ""
    follows_another: bool = False
    """Whether it stands right under another declaration, and so shares that one's comment."""
    members: list["Declaration"] = field(default_factory=list)

    @property
    def short_name(self) -> str:
        return self.name if "<" in self.name and self.kind != "function" else self.name.rpartition("::")[2]


@dataclass
class Header:
    name: str
    """The path under include/opx, without its suffix."""
    lines: list[str]
    introduction: str = ""
    declarations: list[Declaration] = field(default_factory=list)
    """These are in the source's order. A comment that stands alone is among them, with the kind "prose"."""

    @property
    def includes(self) -> list[str]:
        return re.findall(r'^#include "opx/(.*)\.hpp"', "\n".join(self.lines), re.MULTILINE)


def code_of(element: Element | None) -> str:
    """Returns an element's text, spaced as the headers are."""
    code = " ".join("".join(element.itertext()).split()) if element is not None else ""
    code = re.sub(r"(?<=\w)< ", "<", code)
    code = re.sub(r" (>+|&+|\*+)(?=$|[,)>]|\.\.\.|::| const|\s*[&*]$)", r"\1", code)
    code = re.sub(r"(?<=[&*]) >", ">", code)
    for plumbing, shown in SHOWN_AS.items():
        code = re.sub(plumbing, shown, code)
    return code


def parameter_code(parameter: Element) -> str:
    code = f"{code_of(parameter.find('type'))} {parameter.findtext('declname', '')}".strip()
    default = code_of(parameter.find("defval"))
    return f"{code} = {default}" if default else code


def template_lines(element: Element) -> list[str]:
    lines = [
        f"template <{', '.join(map(parameter_code, parameters))}>"
        for parameters in element.findall("templateparamlist")
    ]
    constraint = code_of(element.find("requiresclause"))
    return [*lines, f"requires {constraint}"] if constraint else lines


def place_of(element: Element) -> tuple[Path, int]:
    location = element.findall("location")[0].attrib
    return Path(location["file"]), int(location["line"])


def read_function(member: Element, function: Declaration) -> None:
    words = [word for word in ("static", "explicit") if member.get(word) == "yes"]
    result = re.sub(r"\b(constexpr|friend)\b ?", "", code_of(member.find("type")))
    function.head.append(" ".join(filter(None, [*words, result, function.short_name])))
    function.parameters = [parameter_code(parameter) for parameter in member.findall("param")]
    if function.parameters and function.parameters[-1].endswith("= Site::here()"):
        function.parameters.pop()
    qualifiers = member.findtext("argsstring", "").rpartition(")")[2]
    words = re.findall(r"const|&+|noexcept|delete", qualifiers)
    function.tail = "".join(f" {word}" for word in words).replace("t &", "t&").replace("delete", "= delete")
    options = re.search(r"([\w:]*Options)\b", " ".join(function.parameters))
    function.type = options[1] if options else ""


def read_member(member: Element, scope: str) -> Declaration:
    name = member.findtext("name", "")
    kind = member.attrib["kind"].replace("friend", "function")
    if kind == "typedef" and member.find("initializer") is not None:
        kind = "variable"  # Doxygen takes the end of `index_sequence<` for a keyword of IDL.
    declaration = Declaration(kind, scope + name, place_of(member)[1], template_lines(member))
    if kind == "function":
        read_function(member, declaration)
    elif kind == "enum":
        declaration.head.append(f"enum {'class ' * (member.get('strong') == 'yes')}{name}")
        declaration.members = [
            Declaration("enumvalue", value.findtext("name", ""), declaration.line)
            for value in member.findall("enumvalue")
        ]
    else:
        declaration.type = code_of(member.find("type")).removeprefix("constexpr ")
        declaration.default = code_of(member.find("initializer")).removeprefix("= ")
        # A value that a lambda computes is too long to show.
        value = f" = {declaration.default}" if re.match(r"[\w-]", declaration.default) else ""
        variable = f"{declaration.type} {name}{value}"
        declaration.head.append(f"using {name} = {declaration.type}" if kind == "typedef" else variable)
    return declaration


def public_members(compound: Element, scope: str) -> Iterator[tuple[Path, Declaration]]:
    for member in compound.iter("memberdef"):
        is_friend_class = member.get("kind") == "friend" and not member.findtext("argsstring")
        if member.get("prot") != "public" or is_friend_class:
            continue
        declaration = read_member(member, scope)
        # Only the library can call what takes one of its internal types.
        if "detail::" not in declaration.name + "".join(declaration.parameters or []):
            yield place_of(member)[0], declaration


def read_compound(compound: Element) -> Iterator[tuple[Path, Declaration]]:
    kind = compound.attrib["kind"]
    full_name = compound.findtext("compoundname", "").replace("< ", "<").replace(" >", ">")
    name = full_name.removeprefix("opx::")
    if kind == "namespace":
        yield from public_members(compound, "" if full_name == "opx" else f"{name}::")
    elif kind in ("class", "struct", "concept") and compound.get("prot", "public") == "public":
        file, line = place_of(compound)
        declaration = Declaration(kind, name, line, template_lines(compound))
        bases = ", ".join(
            f"public {base.removeprefix('opx::')}"
            for base in map(code_of, compound.findall("basecompoundref"))
            if "detail::" not in base
        )
        if kind == "concept":
            declaration.head.append(
                f"concept {name} ={code_of(compound.find('initializer')).partition('=')[2]}"
            )
        else:
            declaration.head.append(f"{kind} {declaration.short_name}{' : ' * bool(bases)}{bases}")
        # A constructor that is inherited has the place of its base class's.
        members = [
            member
            for place, member in public_members(compound, f"{name}::")
            if place == file and member.line >= line
        ]
        declaration.members = sorted(members, key=lambda member: member.line)
        yield file, declaration


def comment_ending_at(lines: list[str], end: int) -> str:
    """Returns the text of the `///` lines that come just before `lines[end]`."""
    start = end
    while start > 0 and lines[start - 1].lstrip().startswith("///"):
        start -= 1
    return "\n".join(re.sub(r"^\s*/// ?", "", line) for line in lines[start:end])


def add_comments(declaration: Declaration, lines: list[str]) -> None:
    start = declaration.line - 1
    # A declaration can start above its name, with a template's parameters or a long result type.
    while not re.search(r"^\s*($|//|#)|([;{}:]|^OPX_\w+\(.*\))\s*(//.*)?$", lines[start - 1]):
        start -= 1
    declaration.comment = comment_ending_at(lines, start)
    declaration.follows_another = bool(re.search(r"^[^/]*[;})]\s*(//.*)?$", lines[start - 1]))
    for member in declaration.members:
        if member.kind != "enumvalue":
            add_comments(member, lines)
    if declaration.kind == "enum":
        # Doxygen gives no lines for an enum's values. One that has a comment starts its line.
        end = next(row for row in range(start, len(lines)) if "};" in lines[row])
        comments = {re.split(r"\W", lines[row].strip())[0]: row for row in range(declaration.line, end + 1)}
        for value in declaration.members:
            value.comment = comment_ending_at(lines, comments.get(value.name, 0))


def add_prose(header: Header) -> None:
    """Adds the comments that belong to no declaration: the `@file` block, and those of whole sections."""
    for row, line in enumerate([*header.lines, ""]):
        comment = (
            comment_ending_at(header.lines, row)
            if re.match(r"$|#include|namespace (?!.*detail)", line)
            else ""
        )
        if comment.startswith("@file"):
            header.introduction = comment.removeprefix("@file").strip()
        elif comment:
            around = [
                outer.members
                for outer in header.declarations
                if outer.members and outer.line < row < outer.members[-1].line
            ]
            siblings = around[0] if around else header.declarations
            siblings.append(Declaration("prose", "", row, comment=comment))
            siblings.sort(key=lambda declaration: declaration.line)


def source_for_doxygen(header: Header) -> str:
    # Some comments would shift Doxygen's line numbers.
    code = re.sub(r"///.*", "", "\n".join(header.lines))
    # Doxygen warns of a specialisation, such as `fmt::formatter`'s, whose namespace it hasn't seen.
    code += "".join(f"\nnamespace {name} {{}}" for name in re.findall(r"^struct (\w+)::", code, re.MULTILINE))
    # Doxygen merges overloads that differ only in a concept, so each function template gets a unique suffix.
    template = r"^template <.*>\n(requires .*\n)?(?!requires)[^(=\n]* \w+(?=\()"
    return re.sub(template, lambda found: f"{found[0]}{SUFFIX}{found.end()}", code, flags=re.MULTILINE) + "\n"


def doxygen_compounds(headers: dict[Path, Header]) -> Iterator[Element]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for file, header in headers.items():
            (scratch / file).parent.mkdir(exist_ok=True)
            (scratch / file).write_text(source_for_doxygen(header), "utf-8")
        subprocess.run(["doxygen", "-"], input=DOXYFILE, text=True, cwd=scratch, check=True)
        for xml in sorted(scratch.glob("xml/*.xml")):
            text = re.sub(rf"{SUFFIX}\d+", "", xml.read_text("utf-8"))
            yield from ElementTree.fromstring(text).findall("compounddef")


def read_headers(folder: Path) -> list[Header]:
    files = sorted(file.relative_to(folder) for file in folder.rglob("*.hpp"))
    headers = {
        file: Header(str(file.with_suffix("")), (folder / file).read_text("utf-8").splitlines())
        for file in files
    }
    for compound in doxygen_compounds(headers):
        for file, declaration in read_compound(compound):
            add_comments(declaration, headers[file].lines)
            headers[file].declarations.append(declaration)
    for header in headers.values():
        header.declarations.sort(key=lambda declaration: declaration.line)
        add_prose(header)
    return list(headers.values())
