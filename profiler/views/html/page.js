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
