// Keeps the open conversation current: refetches its tail, and writes deltas into the draft.

const NEAR_BOTTOM_PX = 48;
const RETRY_MS = 2000;

let refreshing = false;
let refreshAgain = false;
// Deltas that came during a refresh, whose answer may be older than they are.
let unconfirmed = [];
let retrying;
let announced;
let following = true;

const byId = (id) => document.getElementById(id);

export const isWorking = () => byId("tail")?.hasAttribute("data-working");

export async function refresh() {
  const tail = byId("tail");
  if (!tail) return;
  if (refreshing) {
    refreshAgain = true;
    return;
  }
  refreshing = true;
  const hadFocus = Boolean(document.activeElement.closest("#tail, .dock"));
  try {
    await htmx.ajax("GET", tail.dataset.source, { source: tail, target: tail, swap: "outerHTML" });
    unconfirmed.forEach(write);
  } catch {
    // The server is out of reach, which the check below also sees.
  }
  if (tail.isConnected) later(RETRY_MS);
  else followTail(hadFocus);
  unconfirmed = [];
  refreshing = false;
  if (refreshAgain) {
    refreshAgain = false;
    refresh();
  }
}

// Screen readers are told of the newest reply, once.
const latestSaid = () => [...document.querySelectorAll("[data-said]")].at(-1);

function announce() {
  const said = latestSaid();
  if (!said || said.dataset.said === announced) return;
  announced = said.dataset.said;
  byId("announcer").textContent = said.querySelector(".prose, .note").innerText;
}

function later(milliseconds) {
  clearTimeout(retrying);
  retrying = setTimeout(refresh, milliseconds);
}

// The composer is never replaced, so that unsent text stays. The tail says what state it is in.
function followTail(mayMoveFocus) {
  announce();
  const { closed, refreshIn } = byId("tail").dataset;
  byId("composer").classList.toggle("closed", Boolean(closed));
  byId("closed-because").textContent = closed;
  byId("follow-up").disabled = byId("send").disabled = Boolean(closed);
  clearTimeout(retrying);
  if (refreshIn) later(refreshIn * 1000);
  const lostFocus = document.activeElement === document.body || document.activeElement.disabled;
  if (mayMoveFocus && lostFocus && matchMedia("(hover: hover)").matches) {
    // Never onto an answer's button, which a space meant for the composer would press.
    const asked = document.querySelector("[data-answer]") ?? document.querySelector(".question");
    (asked ?? byId("follow-up")).focus({ preventScroll: true });
  }
}

export function receiveDelta(delta) {
  const fitted = write(delta);
  if (!fitted && !refreshing) refresh();
  if (refreshing) unconfirmed.push(delta);
}

// False when text is missing between what is shown and this delta.
function write({ messageId, offset, text, block, html }) {
  const draft = byId("draft");
  if (draft?.dataset.message !== messageId) return false;
  if (offset === 0) {
    draft.replaceChildren();
    draft.dataset.length = 0;
    draft.dataset.gap = "";
  }
  const shown = Number(draft.dataset.length);
  const end = offset + [...text].length;
  if (end <= shown) return true;
  if (offset !== shown) return false;
  if (html === undefined) {
    appendPlain(draft, text);
  } else {
    while (draft.children.length > block) draft.lastElementChild.remove();
    // Sanitised by the server, like every other reply on the page.
    draft.insertAdjacentHTML("beforeend", html);
  }
  const written = draft.dataset.gap + text;
  draft.dataset.gap = written.slice(written.trimEnd().length);
  draft.dataset.length = end;
  return true;
}

// Rendering trims the white space after the text so far, so `data-gap` remembers it.
function appendPlain(draft, text) {
  const last = [...draft.querySelectorAll("p, li, td, pre > code")].at(-1) ?? draft.lastElementChild;
  if (last?.lastChild instanceof Text) last.lastChild.data = last.lastChild.data.trimEnd();
  last?.append((draft.dataset.gap + text).trimEnd());
}

export function followFromHere() {
  following = true;
  byId("thread")?.scrollTo({ top: byId("thread").scrollHeight });
}

export function watch(isNews) {
  const thread = byId("thread");
  if (!thread) return;
  if (byId("tail").dataset.refreshIn) later(byId("tail").dataset.refreshIn * 1000);
  if (isNews) announce();
  else announced = latestSaid()?.dataset.said;
  let lastTop = 0;
  thread.addEventListener("scroll", () => {
    const atBottom = thread.scrollHeight - thread.scrollTop - thread.clientHeight < NEAR_BOTTOM_PX;
    // Growing text also leaves the bottom behind, but only the reader scrolls upward.
    if (atBottom || thread.scrollTop < lastTop) following = atBottom;
    lastTop = thread.scrollTop;
  });
  const growth = new ResizeObserver(() => following && followFromHere());
  growth.observe(thread);
  growth.observe(thread.firstElementChild);
  followFromHere();
}
