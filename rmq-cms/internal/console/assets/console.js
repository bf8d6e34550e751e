// The server renders every page. This adds the viewer's time zone, dialogs, copying and live refresh.
"use strict";

const refreshEvery = 3000;

function reportZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `rmq_zone=${zone}`;
  const stored = () => document.cookie.split("; ").includes(cookie);
  if (!zone || stored()) return;
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  const { zone: shown, reloadable } = document.documentElement.dataset;
  if (stored() && shown !== zone && reloadable !== undefined) location.reload();
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  if (!navigator.clipboard) return; // Plain HTTP has no clipboard; the text stays selected.
  await navigator.clipboard.writeText(source.textContent);
  button.querySelector("span").textContent = button.dataset.copied;
}

function addRow(button) {
  const template = document.getElementById(button.dataset.add);
  const row = template.content.firstElementChild.cloneNode(true);
  template.before(row);
  row.querySelector("input, select").focus();
}

function removeRow(button) {
  const row = button.closest("[data-row]");
  row.parentElement.querySelector("[data-add]").focus();
  row.remove();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const { dataset } = button;
  if ("open" in dataset) document.getElementById(dataset.open).showModal();
  if ("close" in dataset) button.closest("dialog").close();
  if ("copy" in dataset) copy(button).catch(() => {}); // Refused by the browser: the text stays selected.
  if ("add" in dataset) addRow(button);
  if ("remove" in dataset) removeRow(button);
  if ("menu" in dataset) button.ariaExpanded = String(button.ariaExpanded !== "true");
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[data-search] input:not([type=hidden])");
  if (event.key !== "/" || !search || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  search.focus();
});

// A second click must not start a second job or make a second token.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (Date.now() - Number(form.dataset.submitted ?? 0) < 3000) event.preventDefault();
  else form.dataset.submitted = Date.now();
});

// A region is left alone while the viewer works in it.
function inUse(region) {
  const selection = getSelection();
  return region.matches(":has(:focus-visible, dialog[open]), :active") ||
    (!selection.isCollapsed && selection.containsNode(region, true));
}

function replace(region, fresh) {
  if (region.innerHTML === fresh.innerHTML) return;
  const offsets = [...region.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  region.querySelectorAll(".scroll").forEach((box, i) => { box.scrollLeft = offsets[i] ?? 0; });
}

async function refresh() {
  const response = await fetch(document.documentElement.dataset.here, {
    headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(15000),
  });
  if (response.redirected && new URL(response.url).pathname === "/login") location.assign(response.url);
  if (!response.ok || response.redirected) return "stale";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  let status = "on";
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (inUse(region)) status = "held";
    else if (fresh) replace(region, fresh);
  }
  return status;
}

function keepLive(toggle) {
  const wanted = () => sessionStorage.getItem("live") !== "off";
  const show = (status) => {
    toggle.dataset.status = wanted() ? status : "off";
    toggle.ariaPressed = String(wanted());
  };
  const tick = async () => {
    if (wanted() && !document.hidden) show(await refresh().catch(() => "stale"));
    setTimeout(tick, refreshEvery);
  };
  toggle.addEventListener("click", () => {
    sessionStorage.setItem("live", wanted() ? "off" : "on");
    show("on");
  });
  show("on");
  setTimeout(tick, refreshEvery);
}

reportZone();
document.querySelector("[aria-invalid=true]")?.focus();
for (const tab of document.querySelectorAll(".tabs [aria-current]")) tab.parentElement.scrollLeft = tab.offsetLeft - 120;
document.querySelectorAll(".live").forEach(keepLive);
