// Builds the page from nodes. A string is always a text node, so users' text is never markup.

const SVG = "http://www.w3.org/2000/svg";

export const find = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") setStyle(node, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

export const pill = (tone, text) => html("span", { class: "pill", "data-tone": tone }, text);

export const smallButton = (text, label, onclick) =>
  html("button", { type: "button", class: "small", "aria-label": label, onclick }, text);

export function setStyle(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
}

// Unlike `disabled`, this lets a button keep the focus when its own click switches it off.
export const setEnabled = (button, isEnabled) => button.setAttribute("aria-disabled", !isEnabled);
export const isEnabled = (button) => button.getAttribute("aria-disabled") !== "true";

const shown = new WeakMap();

// Builds the content again only if `data` has changed, so that selection and focus survive a poll.
export function redraw(node, data, build) {
  const signature = JSON.stringify(data);
  if (shown.get(node) === signature) return;
  shown.set(node, signature);
  const focused = node.contains(document.activeElement) && document.activeElement.ariaLabel;
  node.replaceChildren(...[build()].flat());
  focusButton(node, focused);
}

export function focusButton(within, label) {
  if (label) [...within.querySelectorAll("button")].find((it) => it.ariaLabel === label)?.focus();
}

const rowsOf = new WeakMap();

// Keeps one child for each entry. `create` gives a node, and may give a function that updates it.
export function syncList(container, entries, keyOf, create) {
  const before = rowsOf.get(container) ?? new Map();
  const rows = new Map(entries.map((it) => [keyOf(it), before.get(keyOf(it)) ?? create(it)]));
  for (const [key, row] of before) if (!rows.has(key)) row.node.remove();
  entries.forEach((entry, position) => {
    const { node, update } = rows.get(keyOf(entry));
    const present = container.children[position];
    if (present !== node) container.insertBefore(node, present ?? null);
    update?.(entry);
  });
  rowsOf.set(container, rows);
}

// A list that moved under the pointer or the keyboard could not be used. A dialog borrows the focus.
export const isInUse = (node) =>
  node.matches(":hover") || node.querySelector(":focus-visible") || find("dialog[open]");

export function showAlerts(lines) {
  redraw(find("#alerts"), lines, () => lines.map((it) => html("p", { class: "banner" }, it)));
}

const TOAST_MS = 6000;
let toastTimer;

export function toast(text, tone = "") {
  const node = find("#toast");
  node.textContent = text;
  node.dataset.tone = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.replaceChildren(), TOAST_MS);
}
