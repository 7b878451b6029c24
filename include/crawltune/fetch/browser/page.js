// Runs before a page's own scripts. It tells when the page has come to rest, and what it then holds.
(() => {
  // Their traffic would not pass the crawler.
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"]) {
    delete window[name];
  }
  window.open = () => null;
  if (window !== top) return;

  const QUIET_MS = 30, LOOK_MS = 250, LONGEST_TIMER_MS = 2500, INTERVAL_MS = 1000;
  const later = setTimeout.bind(window), cancel = clearTimeout.bind(window), now = performance.now.bind(performance);
  const timers = new Set();
  let changed = now();

  window.setTimeout = (action, delay, ...values) => {
    if (typeof action !== "function" || delay > LONGEST_TIMER_MS) return later(action, delay, ...values);
    const id = later(() => {
      timers.delete(id);
      action.apply(window, values);
    }, delay);
    timers.add(id);
    return id;
  };
  const repeat = setInterval.bind(window);
  window.setInterval = (action, delay, ...values) => {
    const id = repeat(action, delay, ...values);
    // Most never end, so only their first rounds are waited for.
    if (delay <= INTERVAL_MS) {
      timers.add(id);
      later(() => timers.delete(id), INTERVAL_MS);
    }
    return id;
  };
  window.clearTimeout = window.clearInterval = (id) => {
    timers.delete(id);
    cancel(id);
  };
  new MutationObserver(() => (changed = now())).observe(document, { subtree: true, childList: true, characterData: true });

  const isWaiting = () => {
    const text = (document.body?.innerText ?? "").trim();
    return !text || (text.length < 2000 && /^\W*(loading|please wait)\b.{0,30}$/im.test(text));
  };

  // As it is shown: what lies in open shadow trees takes the place of their hosts' children.
  const copyInto = (inert, node) => {
    const copy = inert.importNode(node, false);
    const slotted = node.localName === "slot" ? node.assignedNodes?.() : null;
    for (const child of slotted?.length ? slotted : (node.shadowRoot ?? node).childNodes) {
      if (child.localName !== "noscript") copy.appendChild(copyInto(inert, child));
    }
    return copy;
  };
  const html = () => {
    const root = document.documentElement;
    const inert = document.implementation.createHTMLDocument("");
    return root ? "<!DOCTYPE html>" + copyInto(inert, root).outerHTML.toWellFormed() : "";
  };

  // Without patience, it no longer waits for timers, or for the end of changes that may never end.
  const rest = async (selector, isPatient) => {
    const start = now();
    await new Promise((resolve) => later(resolve, QUIET_MS));
    for (;;) {
      const isStill = !isPatient || (!timers.size && now() - changed >= QUIET_MS && !isWaiting());
      if (document.readyState === "complete" && isStill && (!selector || document.querySelector(selector))) return true;
      if (now() - start > LOOK_MS) return false;
      await new Promise((resolve) => later(resolve, 10));
    }
  };
  const take = (longest) => ({
    html: html().slice(0, longest).toWellFormed(),
    url: location.href,
    cookies: origin === "null" ? "" : document.cookie,
  });
  const look = async (selector, isPatient, longest) => ((await rest(selector, isPatient)) ? take(longest) : null);
  const stop = () => {
    for (let id = later(() => {}); id > 0; id--) cancel(id);
  };
  Object.defineProperty(window, "__crawltune", { value: Object.freeze({ look, take, stop }) });
})();
