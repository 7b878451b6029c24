// A record of all that a page has shown: its DOM, together with what it has taken away to make room.
({ childrenOf, watch }) => {
  const inert = document.implementation.createHTMLDocument("");
  const WAITING = /^\W*(loading|please wait|lädt|wird geladen|chargement|cargando|carregando|caricamento)\b.{0,25}$|^.{0,25}(\.\.\.|…)$/i;
  const NO_TEXT = new Set(["script", "style", "svg"]);
  const PARAGRAPH = /^(p|pre|dt|h[1-6])$/;
  const LIKE_ROWS = 3; // siblings of one kind, from which on they are a list

  const mix = (hash, text) => {
    let [low, high] = [hash | 0, (hash / 2 ** 32) | 0];
    for (let i = 0; i < text.length; i++) {
      low = Math.imul(low ^ text.charCodeAt(i), 16777619);
      high = (Math.imul(high, 31) + (low >>> 13)) | 0;
    }
    return (high & 0xffff) * 2 ** 32 + (low >>> 0) + 1;
  };
  const kindOf = (node) =>
    `${node.localName}#${(node.getAttribute("id") ?? "").replace(/\d+/g, "")}.${node.classList[0]?.replace(/\d+|odd|even/g, "") ?? ""}`;

  const readText = (item, text, isLabel, links = "") => {
    item.lead = text.trim();
    if (!item.lead && !links) return;
    item.key = mix(0, item.lead + links);
    item.size = isLabel || WAITING.test(item.lead) ? 0 : 1;
  };
  // `key` stands for an item's text and links, `lead` is its first text, and `size` counts those that say something.
  const read = (node, scrolled = 0, isLabel = false) => {
    const item = { node, copy: inert.importNode(node, false), children: [], key: 0, size: 0, lead: "" };
    if (node.nodeType === Node.TEXT_NODE) readText(item, node.data, isLabel);
    if (node.nodeType !== Node.ELEMENT_NODE) return item;
    const name = node.localName, href = name === "a" ? node.getAttribute("href") : null;
    const inner = node.firstElementChild || node.shadowRoot ? scrolled + node.scrollTop : scrolled;
    isLabel ||= (name === "button" || href === "#") && node.childElementCount < 3;
    // Most of a long page's nodes lie in paragraphs, which are therefore read whole.
    if (PARAGRAPH.test(name) && !watch.roots.size && !node.querySelector("noscript, script, button, div")) {
      item.copy = inert.importNode(node, true);
      const links = [...node.querySelectorAll("a[href]")].map((link) => link.getAttribute("href"));
      readText(item, node.textContent, isLabel, links.join());
      item.hasLink = links.length > 0;
    } else for (const child of childrenOf(node)) item.children.push(read(child, inner, isLabel));
    if (NO_TEXT.has(name)) return item;
    if (href && !isLabel) [item.key, item.size, item.hasLink] = [mix(0, href), 1, true];
    for (const child of item.children) {
      if (child.key) item.key = mix(item.key, child.key.toString(32));
      item.size += child.size;
      item.lead ||= child.lead;
      item.hasLink ||= child.hasLink;
    }
    if (!item.key) return item;
    item.key = mix(item.key, name);
    item.isShown = node.checkVisibility();
    if (node.nextElementSibling || node.previousElementSibling) item.top = node.getBoundingClientRect().top + scrolled;
    return item;
  };

  const kind = (item) => (item.kind ??= item.copy.localName ? kindOf(item.copy) : "text");
  const hasMoved = (old, item) => Math.abs(old.top - item.top) > 2;
  const isPopUp = ({ node }) =>
    node.matches?.("dialog, [role=dialog]") || (node.localName && getComputedStyle(node).position === "fixed");

  // For each item, the old one that it continues. `how.fold` is set after a press that may close or replace something.
  const pair = (olds, items, how, isList) => {
    const pairs = new Map(), taken = new Set();
    const match = (candidates, name, fits) => {
      if (pairs.size === items.length) return;
      const groups = Map.groupBy(candidates, name), rivals = Map.groupBy(items, name);
      for (const item of items.filter((each) => !pairs.has(each))) {
        const group = groups.get(name(item)) ?? [], isOnly = group.length === 1 && rivals.get(name(item)).length === 1;
        const old = group.find((each) => !taken.has(each) && fits(each, item, isOnly));
        if (old) taken.add(pairs.set(item, old).get(item));
      }
    };
    const present = olds.filter((old) => !old.isGone);
    match(present, (each) => each.key, () => true);
    // Rows without a link may well say the same, so their places tell them apart.
    match(olds, (each) => each.key, (old, item) => how.fold || !hasMoved(old, item) || old.hasLink);
    const changing = present.filter((old) => !(old.isShown && how.fold?.isPanel(old.node)));
    match(changing, (each) => kind(each) + each.lead, (old, item, isOnly) => isOnly);
    // A list that fills its rows anew moves several of them.
    const now = new Map(items.filter((item) => !pairs.has(item)).map((item) => [item.node, item]));
    const moved = changing.filter((old) => !taken.has(old) && now.has(old.node) && hasMoved(old, now.get(old.node)));
    const isPool = !how.fold && (moved.filter(isList).length > 1 || present.length < olds.length);
    match(changing, (each) => each.node, (old, item) => !(isPool && isList(old) && hasMoved(old, item)));
    if (!how.fold) match(changing, kind, (old, item, isOnly) => isOnly);
    return pairs;
  };

  // Changes neither tree. It counts in `how` the rows that it has saved, and the texts that the page has lost.
  const merge = (old, item, how) => {
    if (!old.children.length || !item.children.length) return item;
    const olds = old.children.filter((each) => each.key), items = item.children.filter((each) => each.key);
    let counts;
    const isList = (row) => {
      const known = new Set(counts ? [] : olds.map((each) => each.key));
      counts ??= Map.groupBy([...olds, ...items.filter((each) => !known.has(each.key))], kind);
      return counts.get(kind(row)).length >= LIKE_ROWS;
    };
    const pairs = pair(olds, items, how, isList), continued = new Set(pairs.values());
    const saved = new Set(olds.filter((each) => each.isGone && !continued.has(each)));
    for (const each of olds.filter((each) => !each.isGone && !continued.has(each) && each.size && each.isShown)) {
      how.lost += each.size;
      if (!(how.fold ? !/(\.\.\.|…)$/.test(each.lead) : isList(each))) continue;
      saved.add(each);
      how.recycled += !how.fold;
    }
    let order = item.children;
    if (saved.size && !how.fold) {
      // Rows that are used again are placed by their style.
      const rows = items.filter((each) => each.isShown && isList(each)), places = new Set(rows);
      rows.sort((a, b) => b.top - a.top || items.indexOf(b) - items.indexOf(a));
      order = order.map((each) => (places.has(each) ? rows.pop() : each));
    }
    const children = [];
    let next = 0;
    const addSaved = (isDue) => {
      for (; next < olds.length && isDue(olds[next]); next++) {
        if (saved.has(olds[next])) children.push({ ...olds[next], isGone: true });
      }
    };
    for (const child of order) {
      const before = pairs.get(child), place = before && saved.size ? olds.indexOf(before) : -1;
      if (child.key) addSaved((each) => (before ? next <= place : !continued.has(each)));
      if (before) children.push(merge(before, child, how));
      else if (!child.key || !isPopUp(child)) children.push(child);
    }
    addSaved(() => true);
    // What was opened stays open, though the page closes it for the next.
    const isClosed = old.isShown && !item.isShown && (how.fold || old.wasClosed);
    const staysOpen = isClosed || (old.key === item.key && old.copy.open);
    return { ...item, children, ...(staysOpen && { copy: old.copy, isShown: true, wasClosed: isClosed }) };
  };

  const textsOf = (item, texts = []) => {
    if (item.size && !item.children.length) texts.push(item.lead);
    if (item.key) for (const child of item.children) textsOf(child, texts);
    return texts;
  };
  // A clock or a counter that has moved on is no gain.
  const hasGained = (old, item) => {
    const [before, after] = [textsOf(old), textsOf(item)], plain = (text) => text.replace(/\d+/g, "");
    const known = new Set(before.map(plain));
    return after.length > before.length || after.some((text) => !known.has(plain(text)));
  };
  const build = (item) => {
    const copy = item.copy.cloneNode(true);
    for (const child of item.children) copy.appendChild(build(child));
    return copy;
  };
  return { WAITING, kindOf, read, merge, hasGained, textsOf, html: (item) => "<!DOCTYPE html>" + build(item).outerHTML };
}
