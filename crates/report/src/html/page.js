// What the whole page needs: panels, labels for a phone, a mark's label without a mouse, and printing.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  // The contents stand beside the report where there is room, and else fold away after use.
  const [contents] = all(".contents details");
  const place = () => (contents.open = matchMedia("(width >= 80rem)").matches);
  contents.lastChild.addEventListener("click", place);
  place();

  // On a phone a row becomes a card, and each figure needs the title of its column beside it.
  for (const table of all(".wide table")) {
    const titles = [...table.rows[0].cells].map((cell) => cell.textContent);
    for (const cell of table.querySelectorAll("td")) cell.dataset.title = titles[cell.cellIndex];
  }

  // A panel that is open already lies under others, and is brought to the top.
  const open = (hash) => {
    const panel = document.getElementById(hash?.slice(1));
    if (!panel?.showModal) return false;
    panel.close();
    panel.showModal();
    return true;
  };
  // Without scripts a panel shows while it is the target, which would keep it from closing.
  document.body.classList.add("scripted");
  open(location.hash);

  const tip = document.createElement("output");
  const explain = ({ target }) => {
    const title = target.closest("svg a") ? null : target.closest(":has(> title):is(svg, svg *)");
    if (!title) return;
    tip.textContent = title.querySelector(":scope > title").textContent;
    title.closest("figure").append(tip);
  };
  document.addEventListener("focusin", explain);
  document.addEventListener("click", (event) => {
    if (open(event.target.closest("a[href^='#']")?.getAttribute("href"))) event.preventDefault();
    explain(event);
  });

  let folded = [];
  const unfold = (isOpen) => folded.forEach((details) => (details.open = isOpen));
  addEventListener("beforeprint", () => {
    folded = all("details:not([open])");
    unfold(true);
  });
  addEventListener("afterprint", () => unfold(false));
}
