"""An MkDocs hook that makes the theme's search work from file://.

A browser lets such a page run scripts, but not fetch a file or start a worker from one. The theme's own
`offline` plugin gets round that with a script from the network, so this hook takes its place.
"""

import json
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files

SCRIPT = "assets/javascripts/search-worker.js"
WORKER_FROM_TEXT = """if (location.protocol === "file:") {
  window.Worker = class extends Worker {
    constructor() { super(URL.createObjectURL(new Blob([%s], {type: "text/javascript"}))); }
  };
}
"""


def on_files(files: Files, config: MkDocsConfig) -> None:
    for file in list(files):
        # Source maps and the stemmers of other languages would add 2 MB to the packages.
        if file.src_uri.endswith(".map") or "/lunr/" in file.src_uri:
            files.remove(file)
    (worker,) = (file for file in files if "/workers/search." in file.src_uri)
    script = WORKER_FROM_TEXT % json.dumps(worker.content_string)
    files.append(File.generated(config, SCRIPT, content=script))
    config.extra["polyfills"] = [SCRIPT]


@event_priority(-100)
def on_post_build(config: MkDocsConfig) -> None:
    """Writes the search plugin's index again, as the script that the theme loads under file://."""
    index = Path(config.site_dir, "search/search_index.json")
    index.with_suffix(".js").write_text(f"var __index = {index.read_text('utf-8')}", "utf-8")
