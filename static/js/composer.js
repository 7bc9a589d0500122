// Typing and sending. Unsent text is kept with its ids, so a reload neither loses nor repeats it.

const NEVER_KEPT = "[name=csrfmiddlewaretoken], button, [data-file], [data-zone]";

export const keyOf = (form) =>
  `draft:${document.getElementById("app").dataset.user}:${form.dataset.draft}`;
const controlsOf = (form) =>
  [...form.elements].filter((control) => control.name && !control.matches(NEVER_KEPT));
const primaryOf = (form) => controlsOf(form).find((control) => "primary" in control.dataset);
// What each form held when it was submitted, since typing may go on while it is in flight.
const submitted = new WeakMap();

function keep(form) {
  const values = controlsOf(form)
    .filter((control) => control.type !== "checkbox" || control.checked)
    .map((control) => [control.name, control.value]);
  sessionStorage.setItem(keyOf(form), JSON.stringify(values));
}

export function restore(form) {
  const kept = sessionStorage.getItem(keyOf(form));
  if ("bound" in form.dataset) return keep(form);
  if (!kept) return;
  const values = new URLSearchParams(JSON.parse(kept));
  for (const control of controlsOf(form)) {
    if (control.type === "checkbox") {
      control.checked = values.getAll(control.name).includes(control.value);
    } else if (control.name === "page:project") {
      // A Project that was just chosen, or that is gone, is not put back.
      const isOffered = [...control.options].some((option) => option.value === values.get(control.name));
      const hasText = values.get(primaryOf(form)?.name);
      if (isOffered && hasText && !("explicit" in control.dataset)) control.value = values.get(control.name);
    } else if (values.has(control.name)) {
      control.value = values.get(control.name);
    }
  }
}

document.addEventListener("input", ({ target }) => target.form?.dataset.draft && keep(target.form));

document.addEventListener("htmx:beforeSend", ({ target: form }) => {
  if (!form.dataset.draft) return;
  keep(form);
  submitted.set(form, primaryOf(form)?.value);
});

// An answer that comes while the next page is loading must not draw itself and pull the user back.
let isLeaving = false;
addEventListener("beforeunload", () => (isLeaving = true));
for (const sign of ["pageshow", "htmx:beforeSend"]) addEventListener(sign, ({ target }) => {
  if (sign === "pageshow" || target.dataset.draft) isLeaving = false;
});
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (!isLeaving || !event.target.matches(".entry-form")) return;
  event.preventDefault();
  if (event.detail.xhr.status === 200) htmx.trigger(event.target, "sent");
});

document.addEventListener("sent", ({ target: form }) => {
  sessionStorage.removeItem(keyOf(form));
  const primary = primaryOf(form);
  const sent = submitted.get(form);
  if (form.id === "follow-up-form" && primary.value.startsWith(sent)) {
    primary.value = primary.value.slice(sent.length);
    primary.focus();
  }
});

// The answer to a follow-up brings the id for the next one.
document.addEventListener("htmx:afterSwap", ({ target: form }) => {
  if (form.id === "follow-up-form" && primaryOf(form).value) keep(form);
});

document.addEventListener("keydown", (event) => {
  const { form } = event.target;
  if (event.key !== "Enter" || !form?.dataset.draft) return;
  // Where the buttons are the answers, no key may pick one for the user.
  if ((event.ctrlKey || event.metaKey) && !form.querySelector("button[name]")) {
    event.preventDefault();
    form.requestSubmit();
  }
});

document.addEventListener("click", ({ target }) => {
  const suggestion = target.closest("[data-suggestion]");
  if (!suggestion) return;
  const primary = primaryOf(suggestion.form);
  primary.value = suggestion.dataset.suggestion;
  primary.focus();
  keep(suggestion.form);
});

document.addEventListener("submit", ({ target }) => {
  if ("forgetDrafts" in target.dataset) sessionStorage.clear();
});

// A browser sends a half-typed number or date as a blank, which the server could not tell apart.
document.addEventListener("htmx:confirm", (event) => {
  const unreadable = [...(event.target.elements ?? [])].find((control) => control.validity.badInput);
  if (!unreadable) return;
  event.preventDefault();
  unreadable.reportValidity();
});

// The Enter that confirms an input method's candidate never sends anything.
// Chrome fires that key before the composition ends, and Safari just after.
const COMPOSING_KEY_CODE = 229;
const JUST_AFTER_MS = 50;
let composedAt = -Infinity;

addEventListener("compositionend", (event) => (composedAt = event.timeStamp), true);
addEventListener(
  "keydown",
  (event) => {
    const composing = event.isComposing || event.keyCode === COMPOSING_KEY_CODE;
    if (event.key === "Enter" && (composing || event.timeStamp - composedAt < JUST_AFTER_MS)) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  },
  true,
);
