// Follows Airflow's theme, leaves its frame by its own router, and keeps a page up to date. Pages work without it.
const PAUSE = 3000;

function followTheme() {
  const theme = localStorage.getItem("theme");
  document.documentElement.style.colorScheme = theme === "dark" || theme === "light" ? theme : "";
}

// Airflow's frame opens every link inside itself.
function openInAirflow(event) {
  const link = event.target.closest("a[data-airflow]");
  if (!link || !frameElement || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  parent.history.pushState(null, "", link.pathname);
  parent.dispatchEvent(new PopStateEvent("popstate"));
}

// Airflow's menu leaves the frame as it is, if that is already open.
function followMenu(event) {
  const isOurs = event.target.closest("a")?.pathname.endsWith("/plugin/crawls");
  if (isOurs) document.querySelector("nav a")?.click();
}

async function read(address) {
  const answer = await fetch(address);
  if (!answer.ok) throw new Error(`HTTP ${answer.status}`);
  return answer.text();
}

// Only the sections that have changed are replaced, so that what the reader has typed or opened stays.
function update(page, shown) {
  const sections = document.querySelectorAll("body > section");
  page.querySelectorAll("body > section").forEach((section, place) => {
    if (section.innerHTML === shown[place]) return;
    shown[place] = section.innerHTML;
    const folds = sections[place].querySelectorAll("details");
    section.querySelectorAll("details").forEach((fold, number) => (fold.open = folds[number]?.open ?? fold.open));
    sections[place].replaceWith(section);
  });
  document.body.dataset.stamp = page.body.dataset.stamp;
}

async function keepCurrent() {
  const shown = [...document.querySelectorAll("body > section")].map((section) => section.innerHTML);
  let cost = 0;
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, Math.max(PAUSE, 4 * cost))); // a large crawl's page takes long
    if (document.hidden || !getSelection().isCollapsed) continue;
    const start = performance.now();
    const stamp = document.body.dataset.stamp;
    try {
      if (!stamp || stamp !== (await read("?view=stamp"))) {
        update(new DOMParser().parseFromString(await read(location.href), "text/html"), shown);
      }
      document.getElementById("stale").hidden = true;
    } catch {
      document.getElementById("stale").hidden = false;
    }
    cost = performance.now() - start;
  }
}

followTheme();
addEventListener("storage", followTheme);
addEventListener("click", openInAirflow);
if (frameElement) {
  const around = parent.document;
  around.addEventListener("click", followMenu);
  addEventListener("pagehide", () => around.removeEventListener("click", followMenu));
}
addEventListener("DOMContentLoaded", () => "stamp" in document.body.dataset && keepCurrent());
