// The words that lie inside the viewport and are not hidden, clipped or covered.
(() => {
  const range = document.createRange();
  const inView = (box) => box.width > 0 && box.bottom > 0 && box.right > 0 && box.top < innerHeight && box.left < innerWidth;
  const uncovered = (element, box) => {
    const top = element.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    if (!top) return false;
    if (element.contains(top)) return true;
    if (top.contains(element)) return getComputedStyle(element).pointerEvents === "none";
    // A transparent layer, such as a link that is stretched over a card, hides nothing.
    const style = getComputedStyle(top);
    const clear = style.backgroundColor === "rgba(0, 0, 0, 0)" && style.backgroundImage === "none";
    return clear && !top.matches("img, video, iframe, canvas") && top.parentElement?.contains(element);
  };
  let text = "";
  let last = null;
  const read = (node) => {
    const element = node.parentElement ?? node.parentNode.host;
    range.selectNodeContents(node);
    if (!inView(range.getBoundingClientRect())) return;
    if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return;
    // A script that is written without spaces is taken a character at a time.
    for (const word of node.data.matchAll(/[\u0e00-\u0eff\u3040-\u9fff]|[^\s\u0e00-\u0eff\u3040-\u9fff]+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const box = range.getBoundingClientRect();
      if (box.top >= innerHeight) break;
      if (!inView(box) || !uncovered(element, box)) continue;
      const sameLine = last && box.top < last.bottom - 2 && box.bottom > last.top + 2;
      text += (!last ? "" : !sameLine ? "\n" : Math.abs(box.left - last.right) < 1 ? "" : " ") + word[0];
      last = box;
    }
  };
  const walk = (root) => {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      if (node.nodeType === Node.TEXT_NODE) read(node);
      else if (node.shadowRoot) walk(node.shadowRoot);
    }
  };
  walk(document);
  return text.toWellFormed();
})()
