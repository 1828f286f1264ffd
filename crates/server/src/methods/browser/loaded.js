// Ends once the document has loaded. Chromium holds a script back while a navigation is under way.
new Promise((done) =>
  document.readyState === "complete" ? done("") : addEventListener("load", () => done("")))
