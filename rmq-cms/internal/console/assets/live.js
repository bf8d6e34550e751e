// Refreshes the parts of a page that are marked data-live.
"use strict";

const refreshEvery = 3000;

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
  if (response.redirected) {
    if (document.querySelector("dialog[open]")) return "ended";
    location.assign(response.url);
    return "on";
  }
  if (response.status >= 500) return "down";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) { // It is purged, deleted or no longer allowed, and the answer says which.
    document.body.replaceChildren(...page.body.childNodes);
    return "off";
  }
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
    if (toggle.isConnected) setTimeout(tick, refreshEvery);
  };
  toggle.addEventListener("click", () => {
    sessionStorage.setItem("live", wanted() ? "off" : "on");
    show("on");
  });
  show("on");
  setTimeout(tick, refreshEvery);
}

document.querySelectorAll(".live").forEach(keepLive);
