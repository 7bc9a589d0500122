// The Enter that confirms an input method's candidate never sends anything.
// Chrome fires that key before the composition ends, and Safari just after.

const COMPOSING_KEY_CODE = 229;
const JUST_AFTER_MS = 50;

let endedAt = -Infinity;

addEventListener("compositionend", (event) => (endedAt = event.timeStamp), true);

addEventListener(
  "keydown",
  (event) => {
    const composing = event.isComposing || event.keyCode === COMPOSING_KEY_CODE;
    if (event.key === "Enter" && (composing || event.timeStamp - endedAt < JUST_AFTER_MS)) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  },
  true,
);
