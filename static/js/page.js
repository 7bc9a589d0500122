// What every page has: dialogs, the search shortcut, local times, and the counts of what is new.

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

function open(dialog) {
  document.querySelector("[popover]:popover-open")?.hidePopover();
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
  } else if (search.open && step) {
    event.preventDefault();
    const stops = [...search.querySelectorAll("input, a")];
    stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
  }
});
