// A file is uploaded as soon as it is chosen, dropped or pasted. Its form sends only its id.

import { keyOf } from "./composer.js";
import { complain } from "./notices.js";

const template = document.getElementById("chosen-file");
const PICKER = "[data-uploads]";
// A browser has six connections to a server, and the page needs some of them.
const AT_ONCE = 3;
const waiting = [];
let sending = 0;

const formOf = (picker) => document.getElementById(picker.dataset.form) ?? picker.closest("form");
const pickersOf = (form) => [...document.querySelectorAll(PICKER)].filter((p) => formOf(p) === form);
const storageKey = (picker) => `${keyOf(formOf(picker))}:${picker.dataset.uploads}`;
const listOf = (picker) => picker.querySelector("ul");

function keep(picker) {
  const files = [...picker.querySelectorAll("[data-file]")].map((id) => [id.value, id.dataset.file]);
  sessionStorage.setItem(storageKey(picker), JSON.stringify(files));
}

function addChip(picker, name) {
  const chip = template.content.firstElementChild.cloneNode(true);
  chip.querySelector(".clip").textContent = name;
  chip.querySelector("button").onclick = () => {
    chip.request?.abort();
    chip.remove();
    keep(picker);
    picker.querySelector("[type=file]").focus();
  };
  listOf(picker).append(chip);
  return chip;
}

function settle(picker, chip, id, name) {
  const input = Object.assign(document.createElement("input"), { type: "hidden", value: id });
  input.name = picker.dataset.uploads;
  input.dataset.file = name;
  if (picker.dataset.form) input.setAttribute("form", picker.dataset.form);
  chip.querySelector("progress").replaceWith(input);
  keep(picker);
}

function fail(chip, reason) {
  chip.querySelector("progress").remove();
  chip.querySelector(".fault").textContent = reason;
}

function upload(picker, file) {
  const chip = addChip(picker, file.name);
  const { limit, tooLarge } = template.dataset;
  if (file.size > limit * 2 ** 20) return fail(chip, tooLarge);
  waiting.push([picker, chip, file]);
  sendWaiting();
}

function sendWaiting() {
  while (sending < AT_ONCE && waiting.length) {
    const [picker, chip, file] = waiting.shift();
    if (chip.isConnected) send(picker, chip, file);
  }
}

function send(picker, chip, file) {
  const { address, failed } = template.dataset;
  const request = (chip.request = new XMLHttpRequest());
  const body = new FormData();
  body.append("file", file);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) =>
    chip.querySelector("progress")?.setAttribute("value", loaded / total);
  request.onerror = () => fail(chip, failed);
  request.onload = () => {
    const answer = request.response;
    if (request.status !== 201) return fail(chip, answer?.errors?.file?.[0] ?? answer?.detail ?? failed);
    if (!picker.dataset.address) return settle(picker, chip, answer.id, answer.name);
    // It went straight to a Project, whose list now shows it.
    chip.remove();
    htmx.trigger(document.body, "project-changed");
  };
  request.onloadend = () => {
    sending--;
    sendWaiting();
  };
  request.open("POST", picker.dataset.address ?? address);
  request.setRequestHeader("X-CSRFToken", document.getElementById("app").dataset.csrf);
  sending++;
  request.send(body);
}

addEventListener("beforeunload", (event) => sending && event.preventDefault());

function take(picker, files) {
  if (!picker.querySelector("[type=file]").multiple && files.length) {
    listOf(picker).querySelector("button")?.click();
    files = [files[0]];
  }
  for (const file of files) upload(picker, file);
}

// The picker under the pointer or the caret, or else the last one on the page that is in use.
function pickerFor({ target }) {
  const usable = [...document.querySelectorAll(PICKER)].filter((p) => !p.closest(".closed"));
  return usable.find((picker) => picker.parentElement.contains(target)) ?? usable.at(-1);
}

export function restoreUploads(form) {
  for (const picker of pickersOf(form)) {
    picker.querySelector("[type=file]").disabled = false;
    for (const [id, name] of JSON.parse(sessionStorage.getItem(storageKey(picker)) ?? "[]")) {
      settle(picker, addChip(picker, name), id, name);
    }
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  take(target.closest(PICKER), [...target.files]);
  target.value = "";
});

document.addEventListener("paste", (event) => {
  // Office programs put a picture of the copied text beside the text itself.
  const { files, types } = event.clipboardData;
  if (!files.length || types.includes("text/plain") || !pickerFor(event)) return;
  event.preventDefault();
  take(pickerFor(event), [...files]);
});

for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    // Left to itself, the browser would leave the page to show the file.
    event.preventDefault();
    const picker = pickerFor(event);
    event.dataTransfer.dropEffect = picker ? "copy" : "none";
    document.querySelector(".dropping")?.classList.remove("dropping");
    if (name === "dragover") picker?.closest(".composer, .field, form").classList.add("dropping");
    if (name === "drop" && picker) take(picker, [...event.dataTransfer.files]);
  });
}

document.addEventListener("htmx:confirm", (event) => {
  const has = (selector) => pickersOf(event.target).some((picker) => picker.querySelector(selector));
  const reason = has("progress") ? "busy" : has(".fault:not(:empty)") ? "broken" : null;
  if (!reason) return;
  event.preventDefault();
  complain(template.dataset[reason]);
});

// More files may be chosen while the form is on its way.
document.addEventListener("htmx:beforeSend", ({ target }) => {
  for (const picker of pickersOf(target)) picker.sending = [...listOf(picker).children];
});

document.addEventListener("sent", ({ target }) => {
  for (const picker of pickersOf(target)) {
    picker.sending?.forEach((chip) => chip.remove());
    keep(picker);
  }
});
