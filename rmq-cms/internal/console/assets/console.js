// The server renders every page. This adds the viewer's time zone, the theme, dialogs and copying.
"use strict";

function reportZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `rmq_zone=${zone}`;
  const stored = () => document.cookie.split("; ").includes(cookie);
  if (!zone || stored()) return;
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  const { zone: shown, viewer, posted } = document.documentElement.dataset;
  if (stored() && shown !== zone && viewer && posted === undefined) location.reload();
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  if (!navigator.clipboard) return; // Plain HTTP has no clipboard; the text stays selected.
  await navigator.clipboard.writeText(source.textContent);
  button.querySelector("span").textContent = button.dataset.copied;
}

// The theme changes in place, because a reload would lose a secret that is shown only once.
function setTheme(button) {
  document.documentElement.dataset.theme = button.value === "auto" ? "" : button.value;
  for (const other of button.parentElement.children) other.ariaPressed = String(other === button);
  fetch("/preferences", { method: "POST", body: new URLSearchParams({ theme: button.value }), redirect: "manual", keepalive: true }).catch(() => {});
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  const { dataset } = button;
  if ("open" in dataset) document.getElementById(dataset.open).showModal();
  if ("close" in dataset) button.closest("dialog").close();
  if ("copy" in dataset) copy(button).catch(() => {}); // Refused by the browser: the text stays selected.
  if ("menu" in dataset) button.ariaExpanded = String(button.ariaExpanded !== "true");
  if (button.name === "theme") {
    event.preventDefault();
    setTheme(button);
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[data-search] input:not([type=hidden])");
  if (event.key !== "/" || !search || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  search.focus();
});

reportZone();
document.querySelector("[aria-invalid=true]")?.focus();
for (const tab of document.querySelectorAll(".tabs [aria-current]")) tab.parentElement.scrollLeft = tab.offsetLeft - 120;
