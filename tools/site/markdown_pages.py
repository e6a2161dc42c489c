"""An MkDocs hook for what the pages do so that they also read well in a checkout."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT_PAGES = ("CHANGELOG.md", "CONTRIBUTING.md")


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Adds the pages that lie beside docs/."""
    for name in ROOT_PAGES:
        text = Path(config.config_file_path).with_name(name).read_text("utf-8")
        files.append(File.generated(config, name, content=text.replace("](docs/", "](")))


def on_page_markdown(markdown: str, **_: object) -> str:
    """Mends the links to those pages, and titles each block that quotes a file with the file's name."""
    markdown = re.sub(rf"\]\(\.\./((\.\./)*({'|'.join(ROOT_PAGES)}))", r"](\1", markdown)
    return re.sub(r"```cpp ([\w/.-]+)$", r'```cpp title="\1"', markdown, flags=re.MULTILINE)
