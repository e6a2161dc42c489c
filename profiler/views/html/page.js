"use strict";

// A click on a column's head sorts by it: numbers from the greatest, names from A. A second click reverses that.
const names = new Intl.Collator("en", { numeric: true });

function sortBy(head) {
  const numeric = head.classList.contains("number");
  const was = head.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : numeric;
  for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const body = head.closest("table").tBodies[0];
  const entries = Array.from(body.rows, (row) => {
    const cell = row.cells[head.cellIndex];
    return { row, text: cell.textContent, value: Number(cell.dataset.value) };
  });
  entries.sort((a, b) => {
    // Blanks go last either way.
    if (!a.text || !b.text) return !a.text - !b.text;
    const order = numeric ? a.value - b.value : names.compare(a.text, b.text);
    return descending ? -order : order;
  });
  for (const { row } of entries) body.append(row);
}

for (const head of document.querySelectorAll(".sortable th")) {
  head.addEventListener("click", () => sortBy(head));
}

// A click on a box of the flame graph widens it to the whole graph. A second click goes back.
const graph = document.querySelector(".flame > svg");
const boxes = Array.from(graph?.children ?? [], (box) => {
  const spans = box.querySelectorAll("tspan");
  const [start, width] = ["x", "width"].map((key) => parseFloat(box.getAttribute(key)));
  return { box, spans, start, width, name: spans[0].textContent, share: spans[1].textContent };
});
let zoomed = null;

// Half a number would mislead, so a label loses its share, then its file, and then its end.
function labelWithin(letters, { name, share }) {
  if (name.length + share.length < letters) return [name, share];
  const fitting = [name, name.replace(/ \S+(:\d+)$/, "$1")].find((text) => text.length <= letters);
  const word = name.split(/[ +]/)[0];
  return [fitting ?? (letters < 3 ? "" : `${word.slice(0, letters - 1)}\u2026`), ""];
}

function drawFlames() {
  const view = zoomed ?? { start: 0, width: 100 };
  const place = (x) => Math.min(Math.max(((x - view.start) / view.width) * 100, 0), 100);
  const pixels = graph?.clientWidth / 100;
  for (const entry of boxes) {
    const width = place(entry.start + entry.width) - place(entry.start);
    entry.box.setAttribute("x", `${place(entry.start)}%`);
    entry.box.setAttribute("width", `${width}%`);
    const texts = labelWithin(Math.floor((width * pixels - 8) / 6.8), entry);
    texts.forEach((text, i) => (entry.spans[i].textContent = text));
  }
}

for (const entry of boxes) {
  entry.box.addEventListener("click", () => {
    zoomed = entry === zoomed ? null : entry;
    drawFlames();
  });
}
addEventListener("resize", drawFlames);
drawFlames();
