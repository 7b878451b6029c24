// Scrolls a page and presses its controls, one move at a time. expansion.py chooses the moves.
({ watch, childrenOf, later, now }, record) => {
  const QUIET_MS = 30, RESTLESS_MS = 90, LOOK_MS = 250, FIRST_TIMER_MS = 1000, FLAG_MS = 200, MOST_BLANKS = 6, MOST_ENDS = 3;
  const CONTROLS = `button, summary, input[type=button], a:not([href]), a[href="#"], a[href="#!"], a[href=""], a[href^="javascript:"],
    [role=button], [role=tab], [data-toggle=tab], [data-bs-toggle=tab], [aria-expanded], [onclick], [hx-get],
    [class*=more i], [class*=btn], [class*=button], [id*=more i]`;
  const AROUND = "nav, aside, dialog, [role=navigation], [role=dialog], [role=menu], [role=banner], body > header, body > footer";
  const UNFIT = `:disabled, [aria-disabled=true], [aria-expanded=true], [aria-selected=true], [role=combobox], [role=switch],
    [aria-haspopup]:not([aria-haspopup=false]), [aria-pressed], [data-method], [data-confirm], [hx-confirm], details[open] > summary`;
  const pause = (ms) => new Promise((resolve) => later(resolve, ms));
  // Scroll events come with a frame, and observers are told just after it.
  const frame = () => Promise.race([new Promise(requestAnimationFrame), pause(100)]).then(() => pause(0));
  const route = () => location.pathname + (/^#[/!]/.test(location.hash) ? location.hash : "");
  const selectAll = (selector) => [document, ...watch.roots].flatMap((root) => [...root.querySelectorAll(selector)]);

  let kept, before, readAt, how, offered = [], origins = [], isWalking = false, hasGrown = false, isPrepared = false;
  const readsScroll = watch.readsScroll; // before we do
  const spent = new WeakSet(), visited = new WeakSet();

  const note = () => {
    if (readAt === watch.changes) return;
    readAt = watch.changes;
    const page = record.read(document.documentElement);
    let merged = kept ? record.merge(kept, page, how) : page;
    // "Show more" may be a switch, which has now taken back what it showed.
    if (how?.pressed && !how.fold && record.textsOf(merged).length < record.textsOf(kept).length) {
      merged = record.merge(kept, page, { ...how, fold: { isPanel: () => false } });
    }
    kept = merged;
  };
  const begin = (more) => {
    note();
    before = kept;
    how = { lost: 0, recycled: 0, route: route(), ...more };
    watch.begin();
  };

  // Consent boxes fix the page in place. They are not answered, since that would be to act.
  const unlock = () => {
    const root = document.scrollingElement;
    if (root.scrollHeight > innerHeight + 1) return;
    const isLocked = (node) => {
      const style = getComputedStyle(node);
      const isHeld = /hidden|clip/.test(style.overflowY) || (style.position === "fixed" && style.overflowY === "visible");
      return isHeld && node.scrollHeight > innerHeight + 1 && node.clientHeight >= innerHeight / 2;
    };
    const locked = [document.documentElement, document.body, ...document.body.children].filter(isLocked);
    for (const node of locked.length ? [document.documentElement, document.body, ...locked] : []) {
      node.style.cssText += ";overflow: visible !important; position: static !important; height: auto !important";
    }
  };
  const scrollers = () => {
    const isBox = (node) =>
      node.childElementCount && node.clientHeight > 50 && (node.scrollHeight > node.clientHeight || watch.listeners.has(node)) &&
      /auto|scroll/.test(getComputedStyle(node).overflowY) && !node.closest("pre, select, nav");
    const root = document.scrollingElement;
    return [root, ...selectAll(":not(html, span, a, code, p)").filter((node) => node !== root && isBox(node))];
  };
  const isAtEnd = (box) => box.scrollTop + box.clientHeight >= box.scrollHeight - 1;
  const moveTo = (box, top) => box.scrollTo({ top, behavior: "instant" });
  // An observer of many headings or images marks the reader's place, or loads what has no text.
  const observed = () =>
    [...watch.observers].map(([observer, nodes]) => [
      observer,
      [...nodes].filter((node) => node.isConnected && !node.matches("img, video, iframe, picture, h1, h2, h3, h4")),
    ]);
  const isBlank = (node) => !node.textContent.trim() || record.WAITING.test(node.textContent.trim());
  const blanks = () => observed().flatMap(([, nodes]) => nodes.filter((node) => !visited.has(node) && isBlank(node)));
  const sentinels = () => observed().flatMap(([observer, nodes]) => nodes.slice(-1).map((node) => [observer, node])).slice(-MOST_ENDS);
  const visit = async (nodes, mostFrames) => {
    for (const node of nodes) {
      const { top } = node.getBoundingClientRect();
      node.scrollIntoView({ block: "nearest", behavior: "instant" });
      visited.add(node);
      if (top === node.getBoundingClientRect().top) continue;
      await frame();
      if (!--mostFrames) return;
    }
  };

  // False if nothing in the page would notice.
  const scroll = async () => {
    const hasHandler = () => window.onscroll || document.onscroll || selectAll("div, ul, main, section").some((node) => node.onscroll);
    const isHeard = watch.listeners.size || readsScroll || sentinels().length || hasHandler();
    if (!isHeard || !document.body || !document.scrollingElement) return false;
    begin();
    unlock();
    const boxes = scrollers();
    // The browser would else keep a footer in view, and so load on and on within one step.
    for (const box of boxes) box.animate({ overflowAnchor: ["none", "none"] }, { fill: "forwards" });
    origins = boxes.map((box) => [box, box.scrollTop]);
    if (!isWalking) {
      await visit(blanks(), MOST_BLANKS);
      await visit(sentinels().map(([, node]) => node), MOST_ENDS);
    }
    for (const box of boxes) moveTo(box, isWalking ? box.scrollTop + 0.8 * box.clientHeight : box.scrollHeight);
    how.isAtEnd = boxes.every(isAtEnd);
    const resting = origins.filter(([box, top]) => box.scrollTop === top).map(([box]) => box);
    for (const box of resting) {
      const isRoot = box === document.scrollingElement;
      (isRoot ? document : box).dispatchEvent(new Event("scroll", { bubbles: isRoot }));
    }
    // A sentinel that has never left the window is not reported again by itself.
    for (const [observer, node] of resting.length === boxes.length && readAt === watch.changes ? sentinels() : []) {
      observer.unobserve(node);
      observer.observe(node);
    }
    for (const node of watch.wheels) node.dispatchEvent(new WheelEvent("wheel", { deltaY: 100 }));
    await frame();
    // Some pages look from time to time where they are, or whether their listener has set a flag.
    const polls = [...watch.intervals].filter(([id, ms]) => watch.polls.has(id) || (watch.listeners.size && ms <= FLAG_MS));
    await pause(Math.max(0, ...polls.map(([, ms]) => ms)));
    return true;
  };
  // After a jump has skipped the rows of a list that recycles them.
  const scrollBack = async () => {
    isWalking = true;
    how.start = before;
    for (const [box, top] of origins) moveTo(box, top);
    await frame();
  };

  const panelOf = (node) => {
    const id = node.getAttribute("aria-controls") ?? (node.dataset.bsTarget ?? node.dataset.target ?? node.hash)?.slice(1);
    return id ? node.getRootNode().getElementById(id) : undefined;
  };
  // The text that a fold holds while it is closed.
  const foldedText = (node) => {
    const textOf = (nodes) => nodes.map((each) => (/^(script|style)$/.test(each.localName) ? "" : each.textContent)).join("").trim();
    if (node.localName === "summary") return textOf(childrenOf(node.parentNode).filter((each) => each !== node));
    const beside = node.role === "tab" ? null : (node.nextElementSibling ?? node.parentElement.nextElementSibling);
    const panel = panelOf(node) ?? beside;
    return panel && (!panel.checkVisibility() || !panel.clientHeight) ? textOf([panel]) : "";
  };
  const isFit = (node) => {
    const href = node.closest("a[href]")?.getAttribute("href"), button = node.closest("button, input, label");
    if (href && !/^(#(?![/!].)|javascript:)/.test(href)) return false;
    if (button && (button.localName === "label" || (button.type !== "button" && (button.form || button.localName === "input")))) return false;
    const isWrapper = !node.matches("button, summary, [role=tab]") && node.querySelector("a, button, input, summary, [role=button]");
    const isPart = node.parentElement?.closest("button, summary, [role=button], [role=tab]");
    return !isWrapper && !isPart && !node.matches(UNFIT) && !node.closest(AROUND) && node.checkVisibility();
  };
  const controls = () => {
    offered = [...new Set([...selectAll(CONTROLS), ...[...watch.clickable].filter((node) => node.isConnected)])];
    offered = offered.filter((node) => !spent.has(node) && node.textContent.length < 400 && isFit(node));
    return offered.map((node) => {
      const isFold = node.matches("summary, [aria-expanded=false], [role=tab], [data-toggle=tab], [data-bs-toggle=tab]");
      const text = isFold ? foldedText(node) : "";
      return {
        label: node.textContent.trim() || node.value || node.ariaLabel || node.title || "",
        title: `${node.ariaLabel ?? ""} ${node.title ?? ""}`,
        names: `${node.getAttribute("id") ?? ""} ${node.getAttribute("class") ?? ""}`,
        kind: record.kindOf(node),
        folded: isFold ? (record.WAITING.test(text) ? 0 : text.length) : null,
      };
    });
  };
  const press = async (place, isFold) => {
    if (!isPrepared) {
      addEventListener("submit", (event) => (event.preventDefault(), event.stopImmediatePropagation()), true);
      window.navigation?.addEventListener("navigate", (event) => event.destination.sameDocument || event.preventDefault());
      isPrepared = true;
    }
    const node = offered[place], own = node.role === "tab" ? panelOf(node) : null;
    const panels = new Set([own, ...selectAll("[role=tabpanel]")].filter((each) => each && !each.contains(node)));
    readAt = kept && isFold ? undefined : readAt; // a change of style may have shown or hidden something
    begin({ pressed: node, fold: isFold ? { isPanel: (each) => panels.has(each) } : null });
    if (isFold) spent.add(node);
    if (node.role === "tab") node.dispatchEvent(new MouseEvent("mousedown", { bubbles: true }));
    node.click();
    await pause(0);
  };

  // Whether the move's effects have ended. Timers that ran before it, as a clock's does, are not among them.
  const rest = async (isPatient) => {
    const start = now(), longest = hasGrown || how.pressed ? Infinity : FIRST_TIMER_MS;
    do {
      await pause(10);
      const isQuiet = now() - watch.changed >= QUIET_MS || now() - start > RESTLESS_MS;
      if (isQuiet && !(isPatient && [...watch.caused.values()].some((ms) => ms <= longest))) return true;
    } while (now() - start < LOOK_MS);
    return false;
  };
  const outcome = () => {
    if (how.start) {
      // If the first rows are back, the list is read from there. Otherwise it has dropped them for good.
      const again = { lost: 0, recycled: 0 }, merged = record.merge(how.start, record.read(document.documentElement), again);
      if (!again.recycled) [kept, readAt] = [merged, watch.changes];
    }
    note();
    const hasLeft = Boolean(how.pressed) && how.route !== route() && how.lost > 0;
    if (hasLeft) kept = before;
    const hasGained = kept !== before && record.hasGained(before, kept);
    hasGrown ||= hasGained;
    if (how.pressed && !hasGained) spent.add(how.pressed);
    const hasMore = !how.pressed && (isWalking ? Boolean(how.start) || !how.isAtEnd : hasGrown && blanks().length > 0);
    const hasSkipped = !how.pressed && !isWalking && how.recycled > 0;
    return { hasGained, hasLeft, hasSkipped, hasMore, isAtEnd: how.isAtEnd ?? true };
  };
  const take = (isBefore, longest) => record.html(isBefore ? before : kept).slice(0, longest).toWellFormed();
  return { scroll, scrollBack, controls, press, rest, note, outcome, take };
}
