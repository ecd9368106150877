// Each link's lag over time, on a logarithmic scale: it runs from milliseconds to minutes.

import { find, svg } from "./dom.js";

const WINDOWS_MS = [40_000, 120_000]; // it widens once there is more to show
const MAX_SILENCE_MS = 8000;
const MARGIN = { left: 48, right: 8, top: 8, bottom: 22 };
const TICKS = [
  [0, "0"], [10, "10 ms"], [100, "100 ms"], [1000, "1 s"], [10_000, "10 s"], [60_000, "1 min"],
  [600_000, "10 min"], [3_600_000, "1 h"], [86_400_000, "1 day"],
];
const MIN_TICKS = 4;

const chart = find("#chart");
let samples = [];
let singledOut = null;

export function addSample(links, now) {
  samples = samples.filter((it) => now - it.at <= WINDOWS_MS.at(-1));
  samples.push({ at: now, lags: new Map(links.map((link) => [link.name, link.lagMs])) });
}

export function drawChart(links) {
  const now = samples.at(-1).at;
  const windowMs = WINDOWS_MS.find((it) => now - samples[0].at <= it);
  const worst = Math.max(0, ...samples.map((it) => Math.max(0, ...it.lags.values())));
  const needed = TICKS.findIndex(([ms]) => ms >= worst) + 1 || TICKS.length;
  const ticks = TICKS.slice(0, Math.max(MIN_TICKS, needed));
  const [right, bottom] = [chart.clientWidth - MARGIN.right, chart.clientHeight - MARGIN.bottom];
  const top = Math.log1p(Math.max(worst, ticks.at(-1)[0]));
  const x = (at) => right - ((now - at) / windowMs) * (right - MARGIN.left);
  const y = (ms) => bottom - (Math.log1p(ms) / top) * (bottom - MARGIN.top);

  const levels = ticks.flatMap(([ms, text]) => [
    svg("line", { x1: MARGIN.left, x2: right, y1: y(ms), y2: y(ms) }),
    svg("text", { x: MARGIN.left - 8, y: y(ms) + 4, "text-anchor": "end" }, text),
  ]);
  const times = [0.75, 0.5, 0.25, 0].map((share) => (share * windowMs) / 1000).map((ago) => {
    const place = { x: x(now - 1000 * ago), y: bottom + 16, "text-anchor": ago ? "middle" : "end" };
    return svg("text", place, ago ? `${ago} s ago` : "now");
  });
  const lines = links.map((link) =>
    svg("path", { d: pathOf(link.name, x, y), "data-link": link.name, style: { "--colour": link.colour } }));
  chart.replaceChildren(...levels, ...times, ...lines);
  singleOut(singledOut);
}

// With many links, colours repeat. Without a name, all lines show alike again.
export function singleOut(name) {
  singledOut = name;
  for (const line of chart.querySelectorAll("path")) {
    line.classList.toggle("faint", name !== null && line.dataset.link !== name);
  }
}

// The line breaks where nothing is known.
function pathOf(name, x, y) {
  let [path, lastAt] = ["", -Infinity];
  for (const { at, lags } of samples) {
    const lag = lags.get(name) ?? null;
    if (lag !== null) path += `${at - lastAt > MAX_SILENCE_MS ? "M" : "L"}${x(at)} ${y(lag)}h0`;
    lastAt = lag === null ? -Infinity : at;
  }
  return path;
}
