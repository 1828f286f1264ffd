// The page's markup as its scripts have left it, shadow trees included.
(() => {
  const shadowRoots = [];
  const tidy = (root) => {
    for (const element of root.querySelectorAll("*")) {
      if (element.matches("noscript, script:not([type='application/ld+json'])")) element.remove();
      if (element.shadowRoot) shadowRoots.push(element.shadowRoot), tidy(element.shadowRoot);
    }
  };
  tidy(document);
  const root = document.documentElement;
  return `<!doctype html><html>${root.getHTML?.({ shadowRoots }) ?? root.innerHTML}`.toWellFormed();
})()
