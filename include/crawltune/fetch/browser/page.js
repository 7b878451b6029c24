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
  // For expand.js: who would notice a scroll, and which timers its last move has caused.
  const watch = {
    changed: now(), changes: 0, listeners: new Set(), wheels: new Set(), observers: new Map(), roots: new Set(),
    clickable: new Set(), readsScroll: false, polls: new Set(), intervals: new Map(), caused: new Map(), begin: () => watch.caused.clear(),
  };
  let isInOldTimer = false, interval;

  window.setTimeout = (action, delay, ...values) => {
    if (typeof action !== "function" || delay > LONGEST_TIMER_MS) return later(action, delay, ...values);
    const id = later(() => {
      timers.delete(id);
      isInOldTimer = !watch.caused.delete(id);
      try {
        action.apply(window, values);
      } finally {
        queueMicrotask(() => (isInOldTimer = false)); // after what awaits the timer
      }
    }, delay);
    timers.add(id);
    if (!isInOldTimer) watch.caused.set(id, Number(delay) || 0);
    return id;
  };
  const repeat = setInterval.bind(window);
  window.setInterval = (action, delay, ...values) => {
    const round = () => {
      interval = id;
      try {
        action.apply(window, values);
      } finally {
        interval = undefined;
      }
    };
    const id = repeat(typeof action === "function" ? round : action, delay);
    // Most never end, so only their first rounds are waited for.
    if (delay <= INTERVAL_MS) {
      timers.add(id);
      watch.intervals.set(id, Number(delay) || 0);
      later(() => timers.delete(id), INTERVAL_MS);
    }
    return id;
  };
  window.clearTimeout = window.clearInterval = (id) => {
    for (const each of [timers, watch.caused, watch.intervals]) each.delete(id);
    cancel(id);
  };
  const changes = new MutationObserver(() => ((watch.changed = now()), watch.changes++));
  const observe = (root) => changes.observe(root, { subtree: true, childList: true, characterData: true });
  observe(document);

  const after = (owner, name, note) => {
    owner[name] = new Proxy(owner[name], {
      apply: (original, self, values) => {
        const result = Reflect.apply(original, self, values);
        note(self ?? window, values[0], result);
        return result;
      },
    });
  };
  after(EventTarget.prototype, "addEventListener", (target, type) => {
    if (type === "scroll" || type === "scrollend" || type === "wheel") watch.listeners.add(target);
    if (type === "wheel") watch.wheels.add(target);
    if (type === "click" && target instanceof Element) watch.clickable.add(target);
  });
  for (const [owner, name] of [[window, "scrollY"], [window, "pageYOffset"], [Element.prototype, "scrollTop"]]) {
    const property = Object.getOwnPropertyDescriptor(owner, name);
    after(property, "get", () => ((watch.readsScroll = true), interval && watch.polls.add(interval)));
    Object.defineProperty(owner, name, property);
  }
  const { observers } = watch, observer = IntersectionObserver.prototype;
  after(observer, "observe", (self, node) => observers.set(self, (observers.get(self) ?? new Set()).add(node)));
  after(observer, "unobserve", (self, node) => observers.get(self)?.delete(node));
  after(observer, "disconnect", (self) => observers.delete(self));
  after(Element.prototype, "attachShadow", (self, options, root) => self.shadowRoot && (watch.roots.add(root), observe(root)));

  const isWaiting = () => {
    const text = (document.body?.innerText ?? "").trim();
    return !text || (text.length < 2000 && /^\W*(loading|please wait)\b.{0,30}$/im.test(text));
  };

  // As it is shown: what lies in open shadow trees takes the place of their hosts' children.
  const childrenOf = (node) => {
    const children = node.localName === "slot" ? (node.assignedNodes?.() ?? []) : [];
    if (!children.length) for (let each = (node.shadowRoot ?? node).firstChild; each; each = each.nextSibling) children.push(each);
    return children.filter((child) => child.localName !== "noscript");
  };
  const copyInto = (inert, node) => {
    const copy = inert.importNode(node, false);
    for (const child of childrenOf(node)) copy.appendChild(copyInto(inert, child));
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
      const isStill = !isPatient || (!timers.size && now() - watch.changed >= QUIET_MS && !isWaiting());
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
  let more;
  const extend = (make) => (more = make({ watch, childrenOf, later, now }));
  const value = Object.freeze({ look, take, stop, extend, get more() { return more; } });
  Object.defineProperty(window, "__crawltune", { value });
})();
