// Brief notices: a failed request, and a finished copy.

const timers = new Map();

function flash(id, milliseconds) {
  const notice = document.getElementById(id);
  notice.hidden = false;
  clearTimeout(timers.get(id));
  timers.set(id, setTimeout(() => (notice.hidden = true), milliseconds));
}

export function complain(text) {
  document.getElementById("request-failed").textContent = text;
  flash("request-failed", 8000);
}

// A plain form is taking the reader elsewhere, which a reload would cancel.
let isLeaving = false;
addEventListener("submit", (event) => (isLeaving = !event.defaultPrevented));
addEventListener("pageshow", () => (isLeaving = false));

for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, ({ target, detail: { xhr } }) => {
    if ("background" in target.dataset) {
      if (isLeaving) return;
      // What is open was deleted or is no longer shared; its own page says so.
      if (xhr.status === 404) location.reload();
      else document.getElementById("unavailable").hidden = false;
      return;
    }
    const explained = xhr.getResponseHeader("Content-Type") === "application/problem+json";
    const { unreachable } = document.getElementById("request-failed").dataset;
    complain(explained ? JSON.parse(xhr.response).detail : unreachable);
    if (xhr.status === 409) htmx.trigger(document.body, "changed");
  });
}

// htmx reports an error when a newer request replaces one on its way, and has no setting for it.
document.addEventListener("htmx:beforeSend", ({ detail: { xhr } }) => {
  const { onabort } = xhr;
  xhr.onabort = () => {
    const { error } = console;
    console.error = () => {};
    try {
      onabort();
    } finally {
      console.error = error;
    }
  };
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) document.getElementById("unavailable").hidden = true;
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const isCode = button.dataset.copy === "code";
  const text = isCode ? button.closest(".code").querySelector("code").textContent : button.value;
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Browsers withhold the clipboard from a plain-HTTP address on a company network.
    const supply = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply, { once: true });
    document.execCommand("copy");
  }
  flash("copied", 1500);
});
