"""Writes one header's page of the C++ reference, in Markdown."""

import html
import posixpath
import re
from dataclasses import dataclass

from headers import Declaration, Header

FOLDER = "reference/cpp"
INTERNAL = {"export", "fields", "adapters/formatter", "adapters/refusal"}
TYPE_KINDS = ("class", "struct", "enum", "typedef", "concept")

Group = list[Declaration]


@dataclass
class Target:
    header: str
    anchor: str
    declaration: Declaration


def groups_of(declarations: list[Declaration]) -> list[Group]:
    """Puts together the declarations that share one comment."""
    groups: list[Group] = []
    for declaration in declarations:
        if declaration.short_name.startswith("~") and not declaration.comment:
            continue
        is_alike = bool(groups) and groups[-1][0].kind == declaration.kind and not declaration.members
        if is_alike and declaration.follows_another and not declaration.comment:
            groups[-1].append(declaration)
        else:
            groups.append([declaration])
    return groups


def is_options(declaration: Declaration) -> bool:
    return declaration.kind in TYPE_KINDS and declaration.name.endswith("Options")


def anchor_of(declaration: Declaration) -> str:
    """Returns an id such as "linalg.gemm". An operator's symbols become their codes."""
    return re.sub(r"[^\w.]", lambda symbol: f"-{ord(symbol[0]):x}", declaration.name.replace("::", "."))


def targets_of(headers: list[Header]) -> dict[str, list[Target]]:
    """Returns, for each name, where each header first declares it."""
    targets: dict[str, dict[str, Target]] = {}
    for header in headers:
        methods = [
            member
            for outer in header.declarations
            for member in outer.members
            if member.kind == "function" and member.short_name.lstrip("~") != outer.short_name
        ]
        for declaration in [*header.declarations, *methods]:
            if declaration.kind != "prose":
                target = Target(header.name, anchor_of(declaration), declaration)
                targets.setdefault(declaration.name, {}).setdefault(header.name, target)
    return {name: list(by_header.values()) for name, by_header in targets.items()}


def default_of(option: Declaration) -> str:
    if "detail::" in option.default:
        return "from the environment"
    if option.default not in ("", "{}"):
        return f"`{option.default}`"
    if (option.type, option.short_name) == ("Axes", "axes"):
        return "all axes"
    if re.match(r"(Array|Axes|std::optional|std::function)\b", option.type):
        return "none"
    return "`{}`"


def table(columns: dict[str, list[str]]) -> str:
    """Makes a table of those columns that have any text."""
    kept = [[title, "---", *cells] for title, cells in columns.items() if any(cells)]
    rows = (
        "| " + " | ".join(cell.replace("\n", " ") for cell in row) + " |" for row in zip(*kept, strict=True)
    )
    return "\n".join(rows)


class HeaderPage:
    def __init__(self, header: Header, targets: dict[str, list[Target]]) -> None:
        self.header = header
        self.targets = targets
        self.folder = posixpath.dirname(f"{FOLDER}/{header.name}")
        self.anchors: set[str] = set()

    def path_to(self, page: str) -> str:
        return posixpath.relpath(page, self.folder)

    def url_of(self, target: Target, suffix: str) -> str:
        return f"{self.path_to(f'{FOLDER}/{target.header}{suffix}')}#{target.anchor}"

    def find_type(self, name: str, user: Declaration | None) -> Target | None:
        """Looks a type up as C++ does, from the scope of the declaration that uses it outward."""
        scopes = user.name.split("::")[:-1] if user else []
        for depth in range(len(scopes), -1, -1):
            for target in self.targets.get("::".join([*scopes[:depth], name.removeprefix("opx::")]), []):
                if target.declaration.kind in TYPE_KINDS:
                    return target
        return None

    def linked_code(self, code: str, user: Declaration) -> str:
        def link(word: re.Match[str]) -> str:
            target = self.find_type(word[0], user)
            if target is None or target.declaration is user:
                return word[0]
            return f'<a href="{self.url_of(target, ".html")}">{word[0]}</a>'

        return re.sub(r"(?<![\w:])([a-z]+::)*[A-Z]\w*", link, html.escape(code, quote=False))

    def prose(self, comment: str, user: Declaration | None = None) -> str:
        """Links the types, the headers and the pages of the manual that a comment names."""

        def link(found: re.Match[str]) -> str:
            if found["page"]:
                return f"[{found['page']}]({self.path_to(found['page'])})"
            header = re.fullmatch(r"<?opx/(.*)\.hpp>?", found["code"] or "")
            if header and header[1] not in INTERNAL:
                return f"[{found[0]}]({self.path_to(f'{FOLDER}/{header[1]}.md')})"
            target = self.find_type(found["code"], user) if found["code"] else None
            if target is None or target.declaration is user:
                return found[0]
            return f"[{found[0]}]({self.url_of(target, '.md')})"

        pattern = r"```.*?```|\[[^]]*\]\([^)]*\)|`?docs/(?P<page>[\w/-]+\.md)`?|`(?P<code>[^`]+)`"
        return re.sub(pattern, link, comment, flags=re.DOTALL)

    def signature(self, declaration: Declaration) -> str:
        lines = [self.linked_code(line, declaration) for line in declaration.head]
        if declaration.parameters is not None:
            name = html.escape(declaration.short_name, quote=False)
            result = self.linked_code(declaration.head[-1].removesuffix(declaration.short_name), declaration)
            # A long list wraps only between parameters.
            parameters = [self.linked_code(code, declaration) for code in declaration.parameters]
            listed = ", ".join(f"<var>{code}</var>" for code in parameters)
            lines[-1] = f"{result}<b>{name}</b>({listed}){html.escape(declaration.tail)}"
        return "".join(f"<span>{line} </span>" for line in lines)

    def fields_table(self, owner: Declaration, title: str) -> str:
        fields = [member for member in owner.members if member.kind == "variable"]
        has_defaults = any(member.default for member in fields)
        meanings = []
        for group in groups_of(fields):
            meanings += [self.prose(group[0].comment, owner)] + [""] * (len(group) - 1)
        return table(
            {
                title: [f"`{member.short_name}`" for member in fields],
                "type": [f"<code>{self.linked_code(member.type, member)}</code>" for member in fields],
                "default": [default_of(member) if has_defaults else "" for member in fields],
                "meaning": meanings,
            }
        )

    def options_of(self, group: Group) -> list[str]:
        """Shows the options of a group of functions, so that the reader needn't look their struct up."""
        structs: dict[str, Target] = {}
        for function in group:
            target = self.find_type(function.type, function) if function.kind == "function" else None
            while target and target.declaration.kind == "typedef":
                target = self.find_type(target.declaration.type, target.declaration)
            if target:
                structs[target.declaration.name] = target
        blocks = []
        for target in structs.values():
            struct = target.declaration
            if [member.short_name for member in struct.members] == ["out"]:
                # Most elementwise ops have only this option, and a table for each would bury them.
                blocks.append(f"The only option is [`out`]({self.url_of(target, '.md')}), by default none.")
                continue
            title = "option" if len(structs) == 1 else f"option of `{struct.short_name}`"
            remarks = re.sub(r"^The options of [^.:]*\.\s*", "", struct.comment)
            blocks += [self.fields_table(struct, title), self.prose(remarks, struct)]
        return blocks

    def heading(self, group: Group, level: int) -> list[str]:
        names = dict.fromkeys(each.name if level == 2 else each.short_name for each in group)
        anchors = [anchor for anchor in dict.fromkeys(map(anchor_of, group)) if anchor not in self.anchors]
        self.anchors.update(anchors)
        title = re.sub(r"[*\[\]]", r"\\\g<0>", html.escape(", ".join(names), quote=False))
        # Search should lead to the functions, which show the same options.
        hidden = " data-search-exclude" if is_options(group[0]) else ""
        own_id = f"#{anchors[0]} " if anchors else ""
        others = "".join(f'<div id="{anchor}"></div>' for anchor in anchors[1:])
        return [others, f"{'#' * level} {title} {{{own_id}.declaration{hidden}}}"]

    def entries(self, declarations: list[Declaration], level: int) -> list[str]:
        blocks = []
        last_names: set[str] = set()
        for group in groups_of(declarations):
            first = group[0]
            names = {declaration.name for declaration in group}
            if first.kind != "prose":
                # Overloads that have comments of their own still share a heading.
                blocks += self.heading(group, level) if names != last_names else []
                code = "".join(map(self.signature, group))
                blocks.append(f'<pre class="signature"><code>{code}</code></pre>')
            last_names = names
            blocks += [self.prose(first.comment, first), *self.options_of(group), *self.members(first, level)]
        return blocks

    def members(self, owner: Declaration, level: int) -> list[str]:
        if owner.kind != "enum":
            fields = self.fields_table(owner, "option" if is_options(owner) else "member")
            return [
                fields,
                *self.entries([each for each in owner.members if each.kind != "variable"], level + 1),
            ]
        values = [f"`{value.name}`" for value in owner.members]
        meanings = [self.prose(value.comment, owner) for value in owner.members]
        if any(meanings):
            return [table({"value": values, "meaning": meanings})]
        return [f"The values are {', '.join(values)}."] if values else []

    def markdown(self, is_in_opx_hpp: bool) -> str:
        name = self.header.name
        how = (
            "`<opx/opx.hpp>` includes this header."
            if is_in_opx_hpp
            else f"Add `#include <opx/{name}.hpp>`, which `<opx/opx.hpp>` leaves out."
        )
        blocks = [f"# {name}.hpp", self.prose(self.header.introduction)]
        if name != "opx":
            blocks.append(f"{how} See also [how to read a signature]({self.path_to(FOLDER + '/index.md')}).")
        if not self.header.declarations:
            links = (f"[{each}.hpp]({self.path_to(f'{FOLDER}/{each}.md')})" for each in self.header.includes)
            blocks.append(f"It includes {', '.join(links)}.")
        blocks += self.entries([each for each in self.header.declarations if not is_options(each)], 2)
        options = [each for each in self.header.declarations if is_options(each)]
        if options:
            blocks += ["## Structs of options {data-search-exclude}", *self.entries(options, 3)]
        return "\n\n".join(filter(None, blocks)) + "\n"
