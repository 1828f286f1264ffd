// Describes the document that a browser is showing, as JSON. See `LoadedDocument` in document.rs.
(() => {
  const entry = performance.getEntriesByType("navigation")[0];
  const escaped = (text) => String(text).slice(0, 6000).toWellFormed().replace(/&/g, "&amp;").replace(/</g, "&lt;");
  const failed = location.protocol === "chrome-error:";
  const shown = document.querySelector(".error-code")?.textContent ?? "";
  const error = failed ? String(window.loadTimeDataRaw?.errorCode ?? shown) : null;
  const embedded = [...document.querySelectorAll("script[src], iframe[src]")].slice(0, 20);
  const text = document.body?.innerText ?? document.documentElement?.textContent ?? "";
  const kept = ["id", "class", "role", "type", "name", "action", "autocomplete", "aria-busy"];
  const outline = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return escaped(node.data.replace(/\s+/g, " "));
    if (!(node instanceof HTMLElement) || getComputedStyle(node).display === "none" || node.matches("iframe, noscript, textarea")) return "";
    const names = [...kept, ...(node.matches("button, [type=submit]") ? ["value"] : [])].filter((name) => node.hasAttribute(name));
    const attributes = names.map((name) => ` ${name}="${escaped(node.getAttribute(name).slice(0, 80)).replace(/"/g, "")}"`);
    const children = [...(node.shadowRoot?.childNodes ?? []), ...node.childNodes];
    return `<${node.localName}${attributes.join("")}>${children.map(outline).join("")}</${node.localName}>`;
  };
  const isShort = document.body && text.length < 6000 && document.getElementsByTagName("*").length < 3000;
  const markup = isShort ? outline(document.body) : "";
  return JSON.stringify({
    born: performance.timeOrigin,
    url: (failed && (window.loadTimeDataRaw?.summary?.failedUrl ?? entry?.name)) || location.href,
    status: entry?.responseStatus || Number(error?.match(/HTTP ERROR (\d{3})/)?.[1]) || null,
    content_type: document.contentType,
    error,
    sketch:
      `<title>${escaped(document.title)}</title>` +
      `<script>${embedded.map((element) => escaped(element.src.slice(0, 200))).join(" ")}</script>` +
      (markup && markup.length < 30000 ? markup : escaped(text)),
  });
})()
