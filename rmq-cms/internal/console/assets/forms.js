// Keeps what is typed. A form is posted only when the service can take it, and a draft brings it back after Back, a reload or a sign-in.
"use strict";

const root = document.documentElement.dataset;

function tell(form, id) {
  const box = document.createElement("div");
  box.role = id === "restored" ? "status" : "alert";
  box.dataset.told = id;
  box.append(document.getElementById(id).content.cloneNode(true));
  form.prepend(box);
  return box;
}

function addRow(template) {
  const row = template.content.firstElementChild.cloneNode(true);
  template.before(row);
  return row;
}

// A draft lives in the tab's storage, so it never holds a secret. It does hold the version, so that it cannot undo someone else's change.
const draftKey = (form) => ["draft", root.viewer, root.here, form.getAttribute("action")].join(" ");
const isSecret = (field) => field.type === "password" || "secret" in field.dataset || field.name.endsWith(".sealed");
const isBox = (field) => field.type === "checkbox" || field.type === "radio";
const fieldsOf = (form) => [...form.querySelectorAll("input[name], select[name], textarea[name]")];
const keptFields = (form) => fieldsOf(form).filter((field) =>
  !isSecret(field) && field.type !== "file" && (field.type !== "hidden" || field.name === "version" || field.name === "seen"));

function draftOf(form) {
  return JSON.stringify({
    rows: form.querySelectorAll("[data-row]").length,
    values: keptFields(form).filter((field) => !isBox(field) || field.checked).map((field) => [field.name, field.value]),
    secret: fieldsOf(form).some((field) => isSecret(field) && field.value !== ""),
  });
}

function saveDraft(form) {
  try {
    sessionStorage.setItem(draftKey(form), draftOf(form));
  } catch { // A pasted list can be larger than the storage. An older draft would be wrong.
    sessionStorage.removeItem(draftKey(form));
  }
}

function restoreDraft(form, text) {
  const { rows, values, secret } = JSON.parse(text);
  const template = form.querySelector("template");
  form.querySelectorAll("[data-row]").forEach((row) => row.remove());
  for (let i = 0; i < rows; i++) addRow(template);
  for (const field of keptFields(form)) {
    const at = values.findIndex(([name, value]) => name === field.name && (!isBox(field) || value === field.value));
    if (isBox(field)) field.checked = at >= 0;
    else if (at >= 0) field.value = values.splice(at, 1)[0][1];
  }
  if (secret) tell(form, "retype");
  tell(form, "restored");
}

// A page that is opened afresh starts from what is stored.
function cameBack() {
  const from = document.referrer && new URL(document.referrer);
  return performance.getEntriesByType("navigation")[0]?.type !== "navigate" ||
    (from && (from.pathname === "/login" || from.pathname + from.search === root.here));
}

function changed(form, target) {
  const scope = target.closest("[data-row]");
  for (const text of form.querySelectorAll("[data-derived]")) { // It was worked out from the earlier values.
    if (!text.closest("[data-row]") || text.closest("[data-row]") === scope || target.name === "type") text.remove();
  }
  if ("draft" in form.dataset) saveDraft(form);
}

document.addEventListener("input", ({ target }) => target.form && changed(target.form, target));

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button?.form) return;
  const { dataset, form } = button;
  if ("forget" in dataset) {
    sessionStorage.removeItem(draftKey(form));
    location.reload();
  } else if ("add" in dataset) {
    addRow(document.getElementById(dataset.add)).querySelector("input").focus();
    changed(form, form);
  } else if ("remove" in dataset && event.detail < 2) { // The second click of a double click lands on the next row's button.
    form.querySelector("[data-add]").focus({ preventScroll: true });
    button.closest("[data-row]").remove();
    changed(form, form);
  }
});

document.addEventListener("keydown", (event) => {
  const part = event.target.closest("[data-enter]");
  if (event.key !== "Enter" || event.isComposing || !part || !event.target.matches("input")) return;
  event.preventDefault();
  part.querySelector(`button[name="${part.dataset.enter}"]`).click();
});

// obstacle returns the notice on why a form cannot be posted now, if there is one.
async function obstacle(proof) {
  try {
    const response = await fetch("/session", { redirect: "manual", signal: AbortSignal.timeout(15000) });
    if (!response.ok) return response.type === "opaqueredirect" ? "signed-out" : "unreachable";
    proof.value = await response.text();
    return "";
  } catch {
    return "unreachable";
  }
}

const cleared = new WeakSet();
const busy = new WeakSet();

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const proof = form.querySelector("[name=csrf]");
  if (!proof || "plain" in form.dataset || cleared.delete(form)) return;
  event.preventDefault();
  if (busy.has(form)) return; // A second click must not start a second job or make a second token.
  busy.add(form);
  const notice = await obstacle(proof);
  const place = form.matches(".row > form") ? document.getElementById("content") : form;
  place.querySelectorAll("[data-told]").forEach((box) => box.remove());
  if (notice) {
    busy.delete(form);
    tell(place, notice).scrollIntoView({ block: "nearest" });
    return;
  }
  setTimeout(() => busy.delete(form), 3000); // A download leaves the page where it is.
  sessionStorage.setItem("posted", draftKey(form));
  if (!form.isConnected) document.body.append(form); // A refresh has replaced it meanwhile.
  cleared.add(form);
  form.requestSubmit(event.submitter);
  cleared.delete(form);
});

if ("done" in root) sessionStorage.removeItem(sessionStorage.getItem("posted"));
sessionStorage.removeItem("posted");
for (const form of document.querySelectorAll("form[data-draft]")) {
  const draft = sessionStorage.getItem(draftKey(form));
  if ("posted" in root) saveDraft(form);
  else if (draft && cameBack() && draft !== draftOf(form)) restoreDraft(form, draft);
  else sessionStorage.removeItem(draftKey(form));
}
// Back and reload then open the form, and do not ask to post it again.
if ("posted" in root && root.viewer) history.replaceState(null, "", root.here + location.hash);
