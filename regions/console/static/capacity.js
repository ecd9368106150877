// The capacity page: one replica's reads or writes, asked for once a second.

import { admin, adminView } from "./api.js";
import { find, html, redraw, showAlerts, syncList, toast } from "./dom.js";
import { count, rate, shownName } from "./format.js";
import { drawHeat, drawHistory } from "./heat.js";
import "./theme.js";

const POLL_MS = 1000;

const [choice, supposed] = [find("#choice").elements, find("#supposed")];
let shown = null; // the table and the replica's report
let latestAsking = 0;

const nameOf = ({ access, index }) => `${access === "read" ? "Reads" : "Writes"} of ${index ? `index ${index}` : "the table"}`;

function offer(select, names) {
  syncList(select, [...new Set(names)], (it) => it, (it) => ({ node: html("option", { value: it }, it) }));
}

async function refresh() {
  const asking = ++latestAsking;
  const { tables } = await adminView("status");
  find("#no-tables").hidden = tables.length > 0;
  find("#capacity").hidden = !tables.length;
  if (!tables.length) return;
  offer(choice.table, tables.map((it) => it.name));
  const table = choice.table.value;
  offer(choice.region, tables.filter((it) => it.name === table).flatMap((it) => it.replicas.map(({ region }) => region)));
  const load = [...supposed.elements].filter((it) => it.value && it.validity.valid).map((it) => [it.name, it.valueAsNumber]);
  const { replicas } = await adminView("capacity", { table, region: choice.region.value, ...Object.fromEntries(load) });
  if (asking !== latestAsking) return;
  const isFirst = shown?.table !== table;
  shown = { table, ...replicas[0] };
  offer(choice.use, shown.uses.map(nameOf));
  if (isFirst) choice.use.value = nameOf(shown.uses.reduce((best, it) => (demand(it) > demand(best) ? it : best)));
  draw();
}

const demand = (use) => use.consumed + use.throttled;

function draw() {
  const use = shown?.uses.find((it) => nameOf(it) === choice.use.value);
  if (!use) return;
  choice.enforced.checked = shown.throttling.enforced;
  drawFigures(use);
  drawHeat(use);
  drawHistory(use);
  find("#no-keys").hidden = use.hot_keys.length > 0;
  redraw(find("#keys tbody"), use.hot_keys, () => use.hot_keys.map(keyRow));
  redraw(find("#advice"), use.advice, () => adviceInWords(use));
}

function drawFigures({ consumed, throttled, provisioned, maximum, auto_scaling: scaling }) {
  const figures = [
    ["Consumed", `${rate(consumed)}/s`],
    ["Throttled", `${rate(throttled)}/s`, throttled ? "bad" : undefined],
    provisioned ? ["Provisioned", rate(provisioned)] : ["On demand", maximum ? `up to ${rate(maximum)}` : "no maximum"],
  ];
  if (scaling) {
    const target = scaling.target_percent ? ` for ${scaling.target_percent}%` : "";
    figures.push([`Scaled${target}`, `${rate(scaling.minimum)} to ${rate(scaling.maximum)}`]);
  }
  if (shown.throttling.speed !== 1) figures.push(["Speed", `× ${shown.throttling.speed}`]);
  redraw(find("#figures"), figures, () =>
    figures.map(([name, text, tone]) => html("div", {}, html("dt", {}, name), html("dd", { "data-tone": tone }, text))));
}

const keyRow = ({ key, partition, consumed, throttled }) => html(
  "tr",
  {},
  html("td", { class: "mono" }, key === null ? "(unknown)" : shownName(key)),
  html("td", { class: "number" }, partition),
  html("td", { class: "number" }, rate(consumed)),
  html("td", { class: "number", "data-tone": throttled ? "bad" : undefined }, rate(throttled)),
);

function adviceInWords({ access, advice }) {
  if (!advice) return "Use the table, or fill in both fields.";
  const load = `${rate(advice.items_per_s)} ${access}s a second, at ${count(advice.item_bytes, "byte")} each,`;
  const cure = advice.shards > 1 ? `Spread that key over ${count(advice.shards, "shard")}.` : "No sharding is needed.";
  return [`On one key, ${load} would fill ${advice.partitions.toFixed(2)} partitions. `, html("b", {}, cure)];
}

async function refreshOrWarn() {
  try {
    await refresh();
    showAlerts([]);
    document.body.classList.remove("stale");
  } catch (error) {
    document.body.classList.add("stale");
    showAlerts([`${error.message} What you see may be out of date; the page keeps trying.`]);
  }
}

async function poll() {
  if (!document.hidden) await refreshOrWarn();
  setTimeout(poll, POLL_MS);
}

choice.enforced.addEventListener("change", async ({ target }) => {
  const { table, region, throttling } = shown;
  latestAsking++; // an answer that is on its way would move the switch back
  await admin("throttle", { ...throttling, table, region, enforced: target.checked })
    .catch((error) => toast(error.message, "bad"));
  refreshOrWarn();
});
for (const select of [choice.table, choice.region]) select.addEventListener("change", refreshOrWarn);
choice.use.addEventListener("change", draw);
supposed.addEventListener("input", refreshOrWarn);
addEventListener("resize", draw);
poll();
