// The latest traced writes. Each opens its waterfall.

import { find, html, isInUse, pill, redraw, syncList } from "./dom.js";
import { clock, shownKey } from "./format.js";
import { nameOf, openTrace, regionOf } from "./trace.js";

const list = find("#writes ul");

export function drawWrites(writes) {
  const isHeld = isInUse(list) && list.children.length > 0;
  find("#writes-note").textContent = isHeld ? "Held still while you choose" : "Open one for its trace";
  if (isHeld) return;
  find("#writes .empty").hidden = writes.length > 0;
  syncList(list, writes, (it) => nameOf(it.write), createRow);
}

function createRow({ write }) {
  const state = html("span");
  const button = html(
    "button",
    { type: "button", onclick: () => openTrace(write) },
    html("time", { class: "muted", datetime: write.time, title: write.time }, clock(write.time)),
    html("span", {}, regionOf(write)),
    html("span", { class: "mono" }, `${write.is_delete ? "delete " : ""}${shownKey(write)}`),
    state,
  );
  const update = ({ arrived }) => redraw(state, arrived, () => stateOf(Object.values(arrived)));
  return { node: html("li", {}, button), update };
}

function stateOf(arrivals) {
  if (!arrivals.length) return pill("plain", "local");
  const there = arrivals.filter(Boolean).length;
  if (there === arrivals.length) return pill("good", "everywhere");
  return pill("warn", `in ${there + 1} of ${arrivals.length + 1}`);
}
