// A click on a heading sorts its table. Each row is a tbody, so that its detail moves with it.
for (const heading of document.querySelectorAll("table.sortable > thead th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const cell = (body) => body.rows[0].cells[heading.cellIndex];
    const bodies = [...table.tBodies];
    const numeric = bodies.some((body) => "key" in cell(body).dataset);
    const empty = (body) => (numeric ? !("key" in cell(body).dataset) : !cell(body).textContent);
    const order = (a, b) =>
      numeric
        ? a.dataset.key - b.dataset.key
        : a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    bodies.sort((a, b) => empty(a) - empty(b) || sign * order(cell(a), cell(b)) || 0);
    table.append(...bodies);
  });
}
