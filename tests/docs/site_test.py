"""Checks the site in build/site. ./dev docs --check builds it, and then runs this."""

import html
import json
import re
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chromium import Chromium, Json

SOURCE = Path(__file__).resolve().parents[2]
SITE = SOURCE / "build/site"
REFERENCE = SITE / "reference/cpp"
# 404.html is only for a server.
PAGES = [page for page in SITE.rglob("*.html") if page.name != "404.html"]


@cache
def content_of(page: Path) -> str:
    return page.read_text("utf-8")


@cache
def ids_in(page: Path) -> set[str]:
    return set(re.findall(r' id="([^"]+)"', content_of(page)))


def plain(markup: str) -> str:
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def entry(header: str, anchor: str) -> str:
    """Returns the text from a heading of the C++ reference to the next."""
    after = content_of(REFERENCE / f"{header}.html").partition(f' id="{anchor}"')[2]
    return plain(re.split(r"<h[23]|</article>", after.partition("</h")[2])[0].partition(">")[2])


def public_functions(node: Json, scope: str = "") -> Iterator[str]:
    """Walks a namespace or a class of clang's syntax tree, and gives a name for each function."""
    is_public = node.get("tagUsed") != "class"
    for child in node.get("inner", []):
        kind, name = child["kind"], child.get("name", "")
        if kind == "AccessSpecDecl":
            is_public = child["access"] == "public"
        elif not is_public or child.get("isImplicit") or name == "detail":
            continue
        elif kind in ("NamespaceDecl", "CXXRecordDecl"):
            yield from public_functions(child, f"{scope}{name}::")
        elif kind in ("FunctionTemplateDecl", "ClassTemplateDecl", "FriendDecl"):
            # A template's instances follow its pattern.
            patterns = [inner for inner in child.get("inner", []) if "Parm" not in inner["kind"]]
            yield from public_functions({"inner": patterns[:1]}, scope)
        elif kind in ("FunctionDecl", "CXXMethodDecl") and "parentDeclContextId" not in child:
            yield scope + name


class Reference(unittest.TestCase):
    def test_no_public_function_is_missing(self) -> None:
        # Clang is a second opinion on what Doxygen finds, and expands every macro.
        dump = ("-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=opx")
        command = ["clang++", "-std=c++20", "-Iinclude", *dump, "-xc++", "include/opx/opx.hpp"]
        text = subprocess.run(command, cwd=SOURCE, capture_output=True, text=True, check=True).stdout
        trees = json.loads("[" + text.replace("\n}\n{", "},{").replace("\n}{", "},{") + "]")
        outermost = [tree for tree in trees if tree.get("name") == "opx"]
        declared = [name for tree in outermost for name in public_functions(tree)]
        self.assertGreater(len(declared), 400)
        pages = "".join(content_of(page) for page in REFERENCE.glob("*.html"))
        ids = {anchor for page in REFERENCE.glob("*.html") for anchor in ids_in(page)}
        signatures = [html.unescape(name) for name in re.findall(r"<b>([^<]*)</b>\(", pages)]
        for name in {name for name in declared if not name.endswith("::visit_fields")}:
            short = name.rpartition("::")[2]
            overloads = sum(other.rpartition("::")[2] == short for other in declared)
            self.assertGreaterEqual(signatures.count(short), overloads, name)
            self.assertTrue("operator" in name or name.replace("::", ".") in ids, name)

    def test_headers_that_need_other_libraries_are_there_too(self) -> None:
        for header, anchor in (
            ("mpi", "mpi.world"),
            ("adapters/eigen", "from_eigen"),
            ("adapters/dlpack", "to_dlpack"),
            ("adapters/arrow", "from_arrow"),
        ):
            self.assertIn(anchor, ids_in(REFERENCE / f"{header}.html"))
            self.assertIn(f"#include <opx/{header}.hpp>", plain(content_of(REFERENCE / f"{header}.html")))

    def test_a_function_shows_its_options_and_their_defaults(self) -> None:
        for header, anchor, row in (
            ("linalg", "linalg.gemm", "beta Scalar 0"),
            ("linalg", "linalg.trmm", "side Side Side::left"),  # Its struct is an alias.
            ("linalg", "linalg.axpy", "alpha Scalar 1"),
            ("layers", "layer_norm", "1e-5"),
            ("reduce", "sum", "keep_dims bool false"),
            ("reduce", "sum", "axes Axes all axes"),
            ("reduce", "var", "ddof std::int64_t 1"),
            ("math", "exp", "The only option is out"),
        ):
            self.assertIn(row, entry(header, anchor))

    def test_a_signature_is_plain_and_links_its_types(self) -> None:
        signature = "Array gemm(const Array& a, const Array& b, const GemmOptions& options = {})"
        self.assertIn(signature, entry("linalg", "linalg.gemm"))
        self.assertIn('<a href="array.html#Array">Array</a> <b>gemm', content_of(REFERENCE / "linalg.html"))
        for page in REFERENCE.rglob("*.html"):
            code = plain("".join(re.findall(r'<pre class="signature">.*?</pre>', content_of(page))))
            self.assertNotRegex(code, r"OPX_|detail::|Site::here", page)

    def test_no_comment_of_a_public_function_is_lost(self) -> None:
        def letters(text: str) -> str:
            return re.sub(r"[\W\d_]|docs/", "", re.sub(r"\]\([^)]*\)", "", text))

        for header in ("linalg", "lapack", "reduce", "math", "shapes", "order"):
            shown = letters(plain(content_of(REFERENCE / f"{header}.html")))
            source = content_of(SOURCE / f"include/opx/{header}.hpp")
            for line in re.findall(r"^ */// (?!@file|```)(.*)", source, re.MULTILINE):
                self.assertTrue(letters(line) in shown, f"{header}: {line}")


class Pages(unittest.TestCase):
    def test_no_markdown_is_left_unread(self) -> None:
        for page in PAGES:
            self.assertEqual(content_of(page).count("<h1"), 1, page)
            self.assertEqual(re.findall(r".*(?:```|\| ?---).*", content_of(page)), [], page)

    def test_every_link_has_a_target_and_nothing_is_fetched(self) -> None:
        # MkDocs checks only the links that are written in Markdown.
        self.assertGreater(len(PAGES), 60)
        for page in PAGES:
            for tag, link in set(re.findall(r'<(\w+)[^>]* (?:href|src)="([^"]*)"', content_of(page))):
                url = urlsplit(html.unescape(link))
                if url.scheme or url.netloc:
                    self.assertEqual(tag, "a", f"{page} fetches {link}")
                    continue
                target = (page.parent / unquote(url.path)).resolve() if url.path else page
                self.assertTrue(target.is_file(), f"{page}: {link}")
                self.assertTrue(not url.fragment or url.fragment in ids_in(target), f"{page}: {link}")


# This types a query, and waits for the first results. The limit only ends a run that would hang.
SEARCH = """new Promise((resolve, reject) => {
  const list = document.querySelector('.md-search-result__list');
  new MutationObserver(() => {
    const links = [...list.querySelectorAll('a')].map(a => a.href.replace(/\\?[^#]*/, ''));
    if (links.length > 0) resolve(links);
  }).observe(list, {childList: true});
  const box = document.querySelector('.md-search__input');
  box.value = %s;
  box.focus();
  box.dispatchEvent(new Event('focus'));
  setTimeout(() => reject('no results'), 120000);
})"""


class Browser(unittest.TestCase):
    def test_search_works_from_a_file_with_no_network(self) -> None:
        program = shutil.which("chromium") or self.skipTest("there is no chromium on the PATH")
        scratch = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, scratch, ignore_errors=True)
        browser = Chromium(program, scratch)
        self.addCleanup(browser.close)
        for query, wanted in (
            ("gemm", "linalg.html#linalg.gemm"),
            ("layer_norm", "layers.html#layer_norm"),
            ("keep_dims", "reduce.html#sum"),
        ):
            browser.open(SITE / "guides/arrays.html")
            script = SEARCH % json.dumps(query)
            reply = browser.call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
            self.assertIn(f"{REFERENCE.as_uri()}/{wanted}", reply["result"]["value"])
            # The browser can resolve no host, so it would log any request.
            self.assertEqual(browser.console(), [])


if __name__ == "__main__":
    unittest.main()
