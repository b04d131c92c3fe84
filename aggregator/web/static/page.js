// The server draws and escapes everything. This script swaps its parts in, and sends actions.

const POLL_MS = 1000;
const STALE_MS = 6000;
const CHART_MS = 5000;
const HELP = {
  acknowledge: "Tells the others that you have seen it. The alarm stands until its cause is gone.",
  shelve: "Holds back its notifications unless it gets worse. Say why.",
  unshelve: "It will ask for attention again.",
};

const byId = (id) => document.getElementById(id);
const dark = matchMedia("(prefers-color-scheme: dark)");
const clock = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit",
  hourCycle: "h23",
});
const drawn = new Map();
let token = document.body.dataset.token;
let heardAt = Date.now();
let chart = { subject: "", version: "", at: 0 };
let asked = 0;
let request = null;

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.dateTime;
    time.textContent = clock.format(new Date(time.dateTime));
  }
}

function swapIn(part) {
  const old = byId(part.id);
  if (drawn.get(part.id) === part.outerHTML) return;
  drawn.set(part.id, part.outerHTML);
  const controls = (root) => [...root.querySelectorAll("a, button")];
  const focused = controls(old).indexOf(document.activeElement);
  const scrolled = (old.querySelector(".scroll") ?? old).scrollTop;
  localiseTimes(part);
  old.replaceWith(part);
  (part.querySelector(".scroll") ?? part).scrollTop = scrolled;
  controls(part)[focused]?.focus({ preventScroll: true });
}

function updateChart() {
  const { node, span, version } = byId("trends").dataset;
  if (!node) return;
  const subject = new URLSearchParams({
    node, span, width: byId("trends").clientWidth, theme: dark.matches ? "dark" : "light",
    zone: clock.resolvedOptions().timeZone,
  }).toString();
  const fresh = chart.version === version || Date.now() - chart.at < CHART_MS;
  if (chart.subject === subject && fresh) return;
  chart = { subject, version, at: Date.now() };
  byId("chart").src = `chart.svg?${subject}&at=${chart.at}`;
}

function markStaleness() {
  const stale = Math.abs(Date.now() - heardAt) > STALE_MS;
  document.body.classList.toggle("stale", stale);
  byId("stale").hidden = !stale;
  byId("stale").querySelector("time").textContent = clock.format(heardAt);
  byId("pulse").textContent = stale ? "Stale" : "Live";
  document.title = (stale ? "Stale · " : "") + byId("verdict").dataset.title;
}

async function refresh() {
  const turn = ++asked;
  try {
    const response = await fetch(`live${location.search}`, { signal: AbortSignal.timeout(15000) });
    if (response.status === 401) location.reload();
    const html = await response.text();
    if (!response.ok || turn !== asked) return;
    [...new DOMParser().parseFromString(html, "text/html").body.children].forEach(swapIn);
    token = byId("account").dataset.token;
    heardAt = Date.now();
    updateChart();
  } catch {
    // The aggregator is out of reach, which the stale mark will show.
  }
  markStaleness();
}

async function post(path, body) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Spanwatch-Token": token },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function show(dialog) {
  dialog.querySelector("form").reset();
  dialog.querySelector(".error").textContent = "";
  dialog.showModal();
}

function ask() {
  const { action, node, kind } = request;
  const verb = action[0].toUpperCase() + action.slice(1);
  byId("ask-title").textContent = node ? `${verb} the ${kind} alarm of ${node}` : `${verb} all`;
  byId("ask-help").textContent = HELP[action];
  byId("ask-duration").hidden = action !== "shelve";
  byId("ask").querySelector("input").required = action === "shelve";
  show(byId("ask"));
}

function onSubmit(dialog, send) {
  dialog?.querySelector("form").addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      await send(Object.fromEntries(new FormData(event.target)));
    } catch (error) {
      dialog.querySelector(".error").textContent = error.message;
    }
  });
}

onSubmit(byId("login"), async (fields) => {
  ({ token } = await post("login", fields));
  byId("login").close();
  if (!byId("verdict")) return location.reload();
  if (request) ask();
  await refresh();
});

onSubmit(byId("ask"), async ({ note, duration_s }) => {
  const ending = request.action === "unshelve" ? { action: "shelve", duration_s: 0 } : {};
  await post("act", { ...request, note, duration_s: Number(duration_s), ...ending });
  byId("ask").close();
  await refresh();
});

document.addEventListener("click", async (event) => {
  const target = event.target.closest("button, a[href^='?']");
  if (!target) return;
  const { action } = target.dataset;
  if (target.matches("a")) {
    event.preventDefault();
    history.replaceState(null, "", target.getAttribute("href"));
    byId("node").scrollIntoView({ behavior: "smooth", block: "nearest" });
    await refresh();
  } else if ("close" in target.dataset) {
    target.closest("dialog").close();
  } else if (action === "logout") {
    await post("logout", {});
    location.reload();
  } else if (action === "login") {
    request = null;
    show(byId("login"));
  } else if (action) {
    const { node = null, kind = null, seen } = target.closest("[data-seen]").dataset;
    request = { id: crypto.getRandomValues(new Uint32Array(3)).join("-"), action, node, kind, seen };
    if ("known" in byId("account").dataset) ask();
    else show(byId("login"));
  }
});

if (byId("verdict")) {
  for (const outcome of ["load", "error"]) {
    byId("chart").addEventListener(outcome, () => {
      byId("chart").hidden = outcome === "error";
      byId("no-chart").hidden = outcome === "load";
    });
  }
  for (const part of document.querySelectorAll("section[id], div[id], #account")) {
    drawn.set(part.id, part.outerHTML);
  }
  localiseTimes(document);
  updateChart();
  setInterval(markStaleness, 1000);
  document.addEventListener("visibilitychange", () => (markStaleness(), refresh()));
  for (;;) {
    await refresh();
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
} else {
  show(byId("login"));
}
