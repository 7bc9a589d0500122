// Wires the hub to the page. An event only says what to refetch; the server stays the truth.

import { restore } from "./composer.js";
import { connect } from "./hub.js";
import "./notices.js";
import * as thread from "./thread.js";

const POLL_MS = 1500;
const POLLS_WHILE_IDLE = 6;

const { hub, workspace } = document.getElementById("app").dataset;
const disconnected = document.getElementById("disconnected");
let polling;
let joined = false;

// Conversations whose reply began or ended while they were not the open one.
const missed = new Set();

const refreshList = () => htmx.trigger(document.body, "conversations-changed");

function setUp(root) {
  for (const form of [root, ...root.querySelectorAll("form")]) {
    if (form.dataset.draft) restore(form);
  }
  const invalid = root.querySelector("[aria-invalid=true]");
  // On a touch screen, focus would cover half the page with the keyboard.
  const primary = matchMedia("(hover: hover)").matches && root.querySelector("[data-primary]");
  (invalid || primary || null)?.focus();
  if (root.querySelector("#thread")) thread.watch(root.querySelector("#thread"));
}

function onEvent(name, event) {
  const isOpen = event.interactionId === thread.openConversationId();
  const ended = name === "InteractionUpdated" && event.status !== "processing";
  if (!isOpen && (ended || name === "MessageDelta")) missed.add(event.interactionId);
  if (name === "MessageDelta") {
    if (isOpen) thread.receiveDelta(event);
  } else if (name === "InteractionUpdated" || name === "InteractionDeleted") {
    if (isOpen) thread.refresh();
    refreshList();
  } else if (name === "MessageAdded" && isOpen && event.message.role !== "user") {
    document.getElementById("announcer").textContent = event.message.content;
  }
}

function onJoined() {
  if (polling) refreshList();
  clearInterval(polling);
  polling = null;
  joined = true;
  disconnected.hidden = true;
  thread.refresh();
}

function onLost() {
  let polls = 0;
  joined = false;
  polling ??= setInterval(() => {
    disconnected.hidden = false;
    const everything = polls++ % POLLS_WHILE_IDLE === 0;
    if (everything || thread.isWorking()) thread.refresh();
    if (everything) refreshList();
  }, POLL_MS);
}

document.addEventListener("htmx:load", ({ target }) => {
  if (target.id !== "app" && !target.dataset.draft) return;
  setUp(target);
  // The reply may have begun, or even ended, while the page was on its way.
  if (missed.delete(thread.openConversationId()) || !joined) thread.refresh();
});
document.addEventListener("changed", thread.refresh);
document.addEventListener("sent", () => {
  thread.followFromHere();
  thread.refresh();
});

setUp(document.getElementById("app"));
connect(hub, workspace, { onEvent, onJoined, onLost });
