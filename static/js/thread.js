// Keeps the open conversation current: refetches its tail, and writes deltas into the draft.

const NEAR_BOTTOM_PX = 48;
const RETRY_MS = 2000;

let refreshing = false;
let refreshAgain = false;
// Deltas that came during a refresh, whose answer may be older than they are.
let unconfirmed = [];
let retrying;
let following = true;

const byId = (id) => document.getElementById(id);

export const openConversationId = () => byId("thread")?.dataset.interaction;
export const isWorking = () => byId("tail")?.hasAttribute("data-working");

export async function refresh() {
  const tail = byId("tail");
  if (!tail) return;
  if (refreshing) {
    refreshAgain = true;
    return;
  }
  refreshing = true;
  try {
    await htmx.ajax("GET", tail.dataset.source, { source: tail, target: tail, swap: "outerHTML" });
    unconfirmed.forEach(write);
  } catch {
    // The server is out of reach, which the check below also sees.
  }
  if (tail.isConnected) {
    clearTimeout(retrying);
    retrying = setTimeout(refresh, RETRY_MS);
  }
  unconfirmed = [];
  refreshing = false;
  if (refreshAgain) {
    refreshAgain = false;
    refresh();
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

export function watch(thread) {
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
