// The Console's own pages: presets, lists of rows, the editor's line numbers, unsaved changes.

const draft = () => document.querySelector("[data-guarded]");
const markChanged = () => draft().dispatchEvent(new Event("input", { bubbles: true }));

// Django reads a formset by position, so each row is named after where it now stands.
function renumber(section) {
  const prefix = section.dataset.rows;
  const rows = [...section.querySelector("ol").children];
  const place = new RegExp(`${prefix}-(\\d+|__prefix__)-`, "g");
  rows.forEach((row, index) => {
    for (const element of row.querySelectorAll("*")) {
      for (const name of ["name", "id", "for", "aria-describedby"].filter((n) => element.hasAttribute(n))) {
        element.setAttribute(name, element.getAttribute(name).replace(place, `${prefix}-${index}-`));
      }
    }
  });
  section.querySelector(`[name=${prefix}-TOTAL_FORMS]`).value = rows.length;
  markChanged();
}

function changeRows(button) {
  const section = button.closest("[data-rows]");
  const list = section.querySelector("ol");
  const row = button.closest("li");
  const verb = button.dataset.row;
  if (verb === "add") list.append(section.querySelector("template").content.cloneNode(true));
  if (verb === "up") row.previousElementSibling?.before(row);
  if (verb === "down") row.nextElementSibling?.after(row);
  if (verb === "remove") row.remove();
  renumber(section);
  const next = verb === "add" ? list.lastElementChild.querySelector("input, select") : button;
  (next.isConnected ? next : section.querySelector("[data-row=add]")).focus();
}

function numberLines() {
  const source = document.querySelector(".editor textarea");
  if (!source) return;
  const gutter = source.previousElementSibling;
  const faulty = new Set([...document.querySelectorAll("[data-line]")].map((f) => Number(f.dataset.line)));
  const numbers = source.value.split("\n").map((_, index) => {
    const className = faulty.has(index + 1) ? "faulty" : "";
    return Object.assign(document.createElement("div"), { textContent: index + 1, className });
  });
  gutter.replaceChildren(...numbers);
  source.onscroll = () => (gutter.scrollTop = source.scrollTop);
  source.onscroll();
}

function goToLine(number) {
  const source = document.querySelector(".editor textarea");
  const lines = source.value.split("\n");
  const end = lines.slice(0, number).join("\n").length;
  source.focus();
  source.setSelectionRange(end - (lines[number - 1]?.length ?? 0), end);
  source.scrollTop = (number - 6) * parseFloat(getComputedStyle(source).lineHeight);
}

function complain(text) {
  const note = Object.assign(document.createElement("p"), { className: "note failed", textContent: text });
  note.setAttribute("role", "alert");
  document.querySelector(".own > [role=alert]")?.remove();
  document.querySelector(".own").prepend(note);
}

document.addEventListener("click", ({ target }) => {
  const { row, fills, line } = target.closest("button")?.dataset ?? {};
  if (row) changeRows(target.closest("button"));
  if (line) goToLine(Number(line));
  for (const [name, value] of new URLSearchParams(fills)) draft().elements[name].value = value;
});

document.addEventListener("input", ({ target }) => {
  if (draft()?.contains(target)) draft().dataset.changed = "";
  if (target.matches(".editor textarea")) numberLines();
});

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.key !== "Enter" || event.isComposing || !target.matches(".editor textarea")) return;
  event.preventDefault();
  const line = target.value.slice(0, target.selectionStart).split("\n").at(-1);
  // Unlike setting the value, this keeps the browser's undo history.
  document.execCommand("insertText", false, `\n${line.match(/^ */)[0]}`);
});

document.addEventListener("submit", ({ target }) => target === draft() && delete target.dataset.changed);
addEventListener("beforeunload", (event) => draft()?.hasAttribute("data-changed") && event.preventDefault());
document.addEventListener("focusin", ({ target }) => target.matches("[data-selected]") && target.select());
document.addEventListener("DOMContentLoaded", numberLines);
document.addEventListener("htmx:afterSettle", numberLines);

document.addEventListener("htmx:afterRequest", ({ detail: { xhr, successful } }) => {
  if (!document.querySelector(".own")) return;
  if (successful) return document.querySelector(".own > [role=alert]")?.remove();
  const explained = xhr.getResponseHeader("Content-Type") === "application/problem+json";
  if (xhr.status) complain(explained ? JSON.parse(xhr.response).detail : "That did not work.");
});
document.addEventListener("htmx:sendError", () => complain("The server cannot be reached."));
// Someone who was signed out is sent the sign-in page, which belongs in no panel.
document.addEventListener("htmx:beforeSwap", (event) => {
  if (!new URL(event.detail.xhr.responseURL).pathname.includes("/login/")) return;
  event.preventDefault();
  setTimeout(complain, 0, "You are signed out. Sign in in another tab, and go on here.");
});
