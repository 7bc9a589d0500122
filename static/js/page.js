// What every page has: the sidebar, dialogs, the search shortcut, local times, and counts.

const byId = (id) => document.getElementById(id);
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time["local" in time.dataset ? "textContent" : "title"] = moments.format(new Date(time.dateTime));
  }
  for (const zone of root.querySelectorAll("[data-zone]")) {
    zone.value = moments.resolvedOptions().timeZone;
  }
  for (const control of root.querySelectorAll("form:not([data-bound]) [data-moment]")) {
    const moment = new Date(control.dataset.moment);
    const local = new Date(moment - moment.getTimezoneOffset() * 60_000);
    control.value = local.toISOString().slice(0, 16);
    delete control.dataset.moment;
  }
}

export function showCounts(unread = byId("counts").value) {
  const { needed, title } = byId("counts").dataset;
  byId("counts").value = unread;
  for (const badge of document.querySelectorAll("[data-unread]")) {
    badge.textContent = unread;
    badge.hidden = !Number(unread);
  }
  const plain = document.title.replace(/^● \(\d+\) [^·]*· /, "");
  document.title = Number(needed) ? `● (${needed}) ${title} · ${plain}` : plain;
}

// Whoever is looking at a conversation needs no notification of how it ended.
export function markSeen() {
  const { seen, csrf } = byId("app").dataset;
  if (!seen || document.hidden) return;
  // If this fails, the notification merely stays unread.
  fetch(seen, { method: "POST", headers: { "X-CSRFToken": csrf } }).catch(() => {});
}

export const markSeenIfUnread = () => Number(byId("counts").value) && markSeen();

const picker = () => document.querySelector("[name='page:project']");
const regroup = () => htmx.trigger(byId("recent"), "regroup");

// The server opens `/` on this conversation, for as long as it is what was last open.
export function rememberPlace() {
  const { interaction, hub } = byId("app").dataset;
  const age = byId("thread") ? 30 * 24 * 3600 : 0;
  const path = hub.replace(/hubs\/workplace$/, "");
  document.cookie = `open_conversation=${interaction}; path=${path}; max-age=${age}; samesite=lax`;
  if (picker() && picker().value !== byId("recent").dataset.project) followPicker();
}

function followPicker() {
  const { value } = picker();
  byId("recent").dataset.project = value;
  for (const link of document.querySelectorAll("[data-targeted]")) link.search = `project=${value}`;
  document.querySelector(`[data-group="${value}"]`)?.setAttribute("open", "");
  regroup();
}

document.addEventListener("change", ({ target }) => {
  if (target !== picker()) return;
  history.replaceState(history.state, "", `?project=${target.value}`);
  followPicker();
});

document.addEventListener("htmx:configRequest", ({ target, detail: { parameters } }) => {
  if (target.id !== "recent") return;
  const expanded = [...target.querySelectorAll("details[open]")].map((group) => group.dataset.group);
  parameters.set("open", target.dataset.open);
  parameters.set("project", picker()?.value ?? target.dataset.project);
  parameters.set("draft", picker()?.form.elements["ids:-interaction"].value ?? "");
  parameters.set("expanded", expanded.join());
});

// A group's rows are fetched when it is opened. An answer on its way would undo a closing.
document.addEventListener(
  "toggle",
  ({ target }) => target.dataset.group && target.open !== "loaded" in target.dataset && regroup(),
  true,
);

let citing;
document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (target.id !== "source") return;
  citing = detail.requestConfig.elt;
  target.focus();
  target.querySelector("mark")?.scrollIntoView({ block: "nearest" });
});

function closeSource() {
  byId("source").replaceChildren();
  citing?.focus();
}

function open(dialog) {
  for (const popover of document.querySelectorAll(":popover-open")) popover.hidePopover();
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("input:not([type=hidden])")?.select();
}

document.addEventListener("visibilitychange", markSeenIfUnread);

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-opens]");
  if (opener && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    open(byId(opener.dataset.opens));
  } else if (event.target.closest("[data-closes]")) {
    event.target.closest("dialog").close();
  } else if (event.target.closest("[data-closes-source]")) {
    closeSource();
  }
});

document.addEventListener("keydown", (event) => {
  const search = byId("search");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if ((event.ctrlKey || event.metaKey) && event.key?.toLowerCase() === "k") {
    event.preventDefault();
    open(search);
  } else if (search.open && event.key === "Escape") {
    // In a search box the first Escape would only empty it.
    search.close();
  } else if (event.key === "Escape" && event.target.closest("#source")) {
    closeSource();
  } else if (search.open && step) {
    event.preventDefault();
    const stops = [...search.querySelectorAll("input, a")];
    stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
  }
});
