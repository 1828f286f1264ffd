// The elements that a click could be aimed at in place of the selector's, best first: itself, then those inside or around it.
((selector) => {
  const target = document.querySelector(selector);
  if (target.matches("input, select, textarea")) return [target];
  const box = target.getBoundingClientRect();
  const offCentre = (element) => {
    const other = element.getBoundingClientRect();
    const x = Math.abs(other.left + other.right - box.left - box.right) / 2;
    const y = Math.abs(other.top + other.bottom - box.top - box.bottom) / 2;
    return other.width > 0 && x <= box.width / 2 && y <= box.height / 2 ? Math.hypot(x, y) : Infinity;
  };
  const controls = "a, button, input, select, textarea";
  const isOwn = (element) => !target.contains(element.closest(controls)) || element.closest(controls) === target;
  const relatives = [...target.querySelectorAll("*")].filter(isOwn);
  for (let outer = target.parentElement; outer?.parentElement; outer = outer.parentElement) {
    if (outer.getBoundingClientRect().height <= 3 * box.height) relatives.push(outer);
  }
  const near = relatives.filter((element) => offCentre(element) < Infinity);
  return [target, ...near.sort((a, b) => offCentre(a) - offCentre(b))];
})
