// Wires the hub to the page. An event only says what to refetch; the server stays the truth.

import { restore } from "./composer.js";
import { connect } from "./hub.js";
import "./notices.js";
import { localiseTimes, markSeen, markSeenIfUnread, rememberPlace, showCounts } from "./page.js";
import * as thread from "./thread.js";

const POLL_MS = 1500;
const POLLS_WHILE_IDLE = 4;

// The fragments that an event concerns. Each listens for `<name>-changed`.
const ANYWHERE = {
  InteractionUpdated: ["conversations"],
  InteractionDeleted: ["conversations", "tasks", "notifications"],
  TaskCreated: ["tasks"],
  TaskStatusChanged: ["tasks"],
  TaskArtifactAdded: ["tasks"],
  NotificationCreated: ["notifications"],
  NotificationUpdated: ["notifications"],
  PendingActionUpdated: ["notifications"],
  PendingActionResolved: ["notifications"],
  DashboardChanged: ["dashboard"],
  ProjectChanged: ["conversations", "project"],
  ProjectRemoved: ["conversations", "project"],
};
const IF_OPEN = {
  InteractionUpdated: ["task"],
  InteractionDeleted: ["task"],
  TaskStatusChanged: ["task"],
  TaskResultAdded: ["outputs"],
  TaskArtifactAdded: ["outputs"],
};
const ALL = new Set([...Object.values(ANYWHERE), ...Object.values(IF_OPEN)].flat());

const app = () => document.getElementById("app");
const disconnected = document.getElementById("disconnected");
let polling;
let joined = false;

// Conversations that have been heard of, and those that then moved on while they were not open.
const heard = new Set();
const missed = new Set();

const refetch = (names = []) => names.forEach((name) => htmx.trigger(document.body, `${name}-changed`));

function restoreForms(root) {
  for (const form of [root, ...root.querySelectorAll("form")]) {
    if (!form.dataset.draft || form.isRestored) continue;
    form.isRestored = true;
    restore(form);
    if (document.querySelector("[data-uploads]")) {
      import("./uploads.js").then(({ restoreUploads }) => restoreUploads(form));
    }
  }
}

function focusIn(root) {
  const invalid = root.querySelector("[aria-invalid=true]");
  // On a touch screen, focus would cover half the page with the keyboard.
  const first = matchMedia("(hover: hover)").matches && root.querySelector("[data-answer], [data-primary]");
  (invalid || first || null)?.focus();
}

function setUp(wasSwappedIn) {
  localiseTimes(app());
  restoreForms(app());
  focusIn(app());
  rememberPlace();
  showCounts();
  markSeenIfUnread();
  thread.watch(wasSwappedIn);
}

function noteMissed(name, { interactionId, status }) {
  const isUpdate = name === "InteractionUpdated";
  const movedOn = isUpdate && (status !== "processing" || heard.has(interactionId));
  if (movedOn || name === "MessageDelta") missed.add(interactionId);
  if (isUpdate) heard.add(interactionId);
}

function onEvent(name, event) {
  refetch(ANYWHERE[name]);
  if (name === "UnreadNotificationCountChanged") showCounts(event.count);
  if (event.projectId && event.projectId === document.getElementById("recent").dataset.project) {
    thread.refresh();
  }
  if (!event.interactionId) return;
  if (event.interactionId !== app().dataset.interaction) return noteMissed(name, event);
  refetch(IF_OPEN[name]);
  if (name === "MessageDelta") {
    thread.receiveDelta(event);
  } else if (name === "InteractionUpdated" || name === "InteractionDeleted") {
    thread.refresh();
  } else if (name === "NotificationCreated") {
    markSeen();
  }
}

async function onJoined() {
  const wasLost = Boolean(polling);
  clearInterval(polling);
  polling = null;
  joined = true;
  disconnected.hidden = true;
  thread.refresh();
  if (wasLost) return refetch(ALL);
  // Something may have happened since the page was drawn, which the sidebar alone can tell.
  const sidebar = document.getElementById("recent");
  const state = () => document.getElementById("counts").dataset.state;
  const drawn = state();
  await htmx.ajax("GET", sidebar.getAttribute("hx-get"), { source: sidebar }).catch(() => {});
  if (state() !== drawn) refetch(ALL);
}

function onLost() {
  let polls = 0;
  joined = false;
  polling ??= setInterval(() => {
    disconnected.hidden = false;
    const everything = polls++ % POLLS_WHILE_IDLE === 0;
    if (everything || thread.isWorking()) thread.refresh();
    if (everything) refetch(ALL);
  }, POLL_MS);
}

document.addEventListener("htmx:load", ({ target }) => {
  if (target === document.body) return;
  if (target.id === "app") {
    setUp(true);
    // The reply may have begun, or even ended, while the page was on its way.
    if (missed.delete(app().dataset.interaction) || !joined) thread.refresh();
    return;
  }
  localiseTimes(target);
  restoreForms(target);
  if (target.matches(".entry-form")) {
    focusIn(target);
    rememberPlace();
  }
  if (target.id === "counts") showCounts();
});
document.addEventListener("changed", () => {
  thread.refresh();
  if (!joined) refetch(ALL);
});
document.addEventListener("sent", () => {
  thread.followFromHere();
  thread.refresh();
});

setUp();
connect(app().dataset.hub, app().dataset.workspace, { onEvent, onJoined, onLost });
