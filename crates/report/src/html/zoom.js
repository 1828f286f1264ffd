// Draws one part of the bill: the way to it, its next three levels as nested bars, and a list of
// its own parts. The list does all that the bars do, for a keyboard or a screen reader.
{
  const zoom = document.currentScript.previousElementSibling;
  const [trail, icicle, list] = zoom.children;
  let path = [JSON.parse(zoom.dataset.bill)];

  const element = (tag, className, ...content) => {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...content);
    return made;
  };
  const link = (to, className, ...content) =>
    Object.assign(element("button", className, ...content), { onclick: () => go(to) });
  const percent = (part, whole) => `${(100 * part.size) / whole.size}%`;
  const colour = (index) => `c${index % 8}`;

  const bars = (to, depth, inherited) =>
    (to.at(-1).parts ?? []).flatMap((part, index) => {
      if (part.size < path.at(-1).size / 500) return [];
      const [next, shade] = [[...to, part], inherited ?? colour(index)];
      const label = element("span", shade, part.name);
      label.title = `${part.name}: ${part.caption}`;
      label.onclick = () => go(part.parts ? next : to);
      const below = element("div", "", ...(depth > 1 ? bars(next, depth - 1, shade) : []));
      const bar = element("div", "", label, below);
      bar.style.width = percent(part, to.at(-1));
      return [bar];
    });

  const row = (part, index) => {
    const fill = element("i", colour(index));
    fill.style.width = percent(part, path.at(-1));
    const cells = [element("span", "", part.name), element("span", "", fill), element("small", "", part.caption)];
    if (part.parts) return element("li", "", link([...path, part], "", ...cells));
    // Only the costliest sessions have a panel.
    const panel = part.panel && document.getElementById(part.panel);
    const leaf = element(panel ? "a" : "div", "", ...cells);
    return element("li", "", Object.assign(leaf, panel ? { href: `#${panel.id}` } : { tabIndex: 0 }));
  };

  const draw = () => {
    const here = element("b", "", `${path.at(-1).name}: ${path.at(-1).caption}`);
    here.tabIndex = -1;
    trail.replaceChildren(...path.slice(0, -1).map((it, n) => link(path.slice(0, n + 1), "", it.name)), here);
    icicle.replaceChildren(...bars(path, 3));
    list.replaceChildren(...(path.at(-1).parts ?? []).map(row));
  };
  const go = (to) => {
    path = to;
    draw();
    trail.lastChild.focus();
  };
  zoom.onkeydown = ({ key }) => {
    if (key === "Escape" && path.length > 1) go(path.slice(0, -1));
  };
  draw();
}
