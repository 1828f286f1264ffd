// The script's own eyes on the page. No model would get any of this, and none of it is counted.
({
  // A model thinks for seconds between two calls, and a script does not. So it would race the page's
  // requests and short timers: a save, or the end of a toast that draws the page anew. This counts them.
  state: (window[Symbol.for("agent-bench")] ??= (() => {
    const { setTimeout, clearTimeout, fetch } = window, { send } = XMLHttpRequest.prototype;
    const pending = new Set();
    window.setTimeout = (handler, delay, ...rest) => {
      const id = setTimeout(handler, delay, ...rest);
      if (delay <= 4000) pending.add(id), setTimeout(() => pending.delete(id), delay);
      return id;
    };
    window.clearTimeout = (id) => (pending.delete(id), clearTimeout(id));
    window.fetch = (...request) => {
      pending.add(request);
      return fetch(...request).finally(() => pending.delete(request));
    };
    XMLHttpRequest.prototype.send = function (body) {
      pending.add(this);
      this.addEventListener("loadend", () => pending.delete(this));
      return send.call(this, body);
    };
    return { pending, shown: new WeakSet(), sleep: (ms) => new Promise((done) => setTimeout(done, ms)) };
  })()),

  // Ends once the page has stood still for `quiet` ms, or after a time for one that never does.
  async settle(quiet) {
    const started = performance.now();
    let changed = started;
    const observer = new MutationObserver(() => (changed = performance.now()));
    observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
    const isMoving = (animation) => animation.playState === "running" && animation.effect.getComputedTiming().endTime < 2000;
    while (performance.now() - changed < quiet && performance.now() - started < 4500) {
      await this.state.sleep(30);
      const isBusy = document.readyState !== "complete" || this.state.pending.size > 0;
      if (isBusy || document.getAnimations().some(isMoving)) changed = performance.now();
    }
    observer.disconnect();
    return "";
  },

  // Remembers what the snapshot that was just taken could show.
  note() {
    const all = [...document.querySelectorAll("*")];
    this.state.shown = new WeakSet(all.filter((it) => it.checkVisibility({ visibilityProperty: true }) || it.type === "file"));
    return "";
  },

  // See `Sighting` in player.rs.
  async find(selector) {
    await this.settle(150);
    const matches = document.querySelectorAll(selector), [target] = matches;
    const box = target?.getBoundingClientRect();
    const hit = box && document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
    const isHit = hit && (target.contains(hit) || hit.closest("label")?.control === target);
    const label = box?.width <= 1 && target.labels?.[0];
    return JSON.stringify({
      matches: matches.length,
      was_shown: this.state.shown.has(target),
      is_in_view: Boolean(isHit),
      label: label ? (label.htmlFor ? `label[for=${JSON.stringify(label.htmlFor)}]` : `label:has(${selector})`) : null,
    });
  },
})
