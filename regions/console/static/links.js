// The table of links, and the controls that set faults on them.

import { admin } from "./api.js";
import { singleOut } from "./chart.js";
import { find, html, isEnabled, pill, redraw, setEnabled, smallButton, syncList, toast } from "./dom.js";
import { count, duration, faultInWords, shownKey } from "./format.js";

const SUGGESTED_DELAY_MS = 800;

export async function act(action) {
  try {
    await action();
  } catch (error) {
    toast(error.message, "bad");
  }
}

export function drawLinks(links) {
  find("#links").hidden = !links.length;
  find("#no-links").hidden = links.length > 0;
  syncList(find("#links tbody"), links, (link) => link.name, createRow);
}

function createRow(link) {
  const ends = { origin: link.origin, destination: link.destination };
  const pauses = () => link.faults.filter((it) => it.kind === "pause");
  const control = (verb, action) => smallButton(verb, `${verb} ${link.name}`, ({ currentTarget }) => {
    if (isEnabled(currentTarget)) act(action);
  });
  const pause = control("Pause", () =>
    pauses().length ? admin("faults/lift", { faults: pauses() }) : admin("faults/pause", ends));
  const delay = control("Delay", () => askForDelay(link));
  const step = control("Step", () => stepOnce(ends));
  const heal = control("Heal", () => admin("heal", ends));
  const [state, lag, backlog] = [{}, { class: "number" }, { class: "number" }].map((it) => html("td", it));

  const update = (latest) => {
    link = latest;
    redraw(state, [link.isDown, link.faults], () => stateOf(link));
    lag.textContent = link.lagMs === null ? "–" : duration(link.lagMs);
    backlog.textContent = link.pending?.toLocaleString("en") ?? "–";
    pause.textContent = pauses().length ? "Resume" : "Pause";
    pause.ariaLabel = `${pause.textContent} ${link.name}`;
    setEnabled(step, pauses().length > 0);
    setEnabled(heal, link.faults.length > 0);
  };
  const title = html("th", { scope: "row", style: { "--colour": link.colour } }, link.name);
  const controls = html("td", {}, pause, delay, step, heal);
  const [enter, leave] = [() => singleOut(link.name), () => singleOut(null)];
  const pointing = { onpointerenter: enter, onpointerleave: leave, onfocusin: enter, onfocusout: leave };
  return { node: html("tr", pointing, title, state, lag, backlog, controls), update };
}

function stateOf(link) {
  const pills = link.faults.map((it) => pill(it.kind === "pause" ? "bad" : "warn", faultInWords(it)));
  if (link.isDown) return [pill("bad", "down"), ...pills];
  return pills.length ? pills : pill("good", "open");
}

async function stepOnce(ends) {
  const { changes: [change], held } = await admin("step", ends);
  toast(change ? `Let ${shownKey(change)} through; ${count(held, "change")} still held.` : "Nothing is held.");
}

async function askForDelay(link) {
  const dialog = find("#delay");
  const { delay, jitter } = dialog.querySelector("form").elements;
  const present = link.faults.find((it) => it.kind === "delay" && !it.table);
  find("#delay-title").textContent = `Delay ${link.name}`;
  delay.value = present ? Math.round(1000 * present.delay_s) : SUGGESTED_DELAY_MS;
  jitter.value = Math.round(1000 * (present?.jitter_s ?? 0));
  dialog.returnValue = "";
  dialog.showModal();
  delay.select();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue !== "set") return;
  const amounts = { delay_s: delay.valueAsNumber / 1000, jitter_s: jitter.valueAsNumber / 1000 };
  if (amounts.delay_s || amounts.jitter_s) {
    await admin("faults/delay", { origin: link.origin, destination: link.destination, ...amounts });
  } else if (present) {
    await admin("faults/lift", { faults: [present] });
  }
}
