// Sorts a table by the column whose heading was pressed. Cells with no figure stay last, and a total
// stays in its foot.
document.addEventListener("click", ({ target }) => {
  const heading = target.closest("th");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";

  const figure = (text) => {
    const [, first, of] = text.replaceAll(",", "").match(/([-+]?\d+(?:\.\d+)?)(?:\/(\d+))?/) ?? [];
    const unit = { k: 1e3, M: 1e6, B: 1e9 }[text.match(/\d ?([kMB])/)?.[1]] ?? 1;
    return (first / (of ?? 1)) * unit * (text.startsWith("-$") ? -1 : 1);
  };
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const order = (a, b) => {
    if (!heading.classList.contains("n")) return sign * a.localeCompare(b, undefined, { numeric: true });
    const [x, y] = [figure(a), figure(b)];
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
  };
  const body = heading.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((a, b) => order(text(a), text(b))));
});
