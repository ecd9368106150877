// The capacity page's two pictures. They share one axis of periods, which ends now.

import { find, setStyle, svg } from "./dom.js";
import { duration, rate } from "./format.js";

const MIN_COLUMNS = 30;
const MAP_HEIGHT = { least: 90, most: 320, row: 30 };
const MIN_LABELLED_ROW = 13;
const MARGIN = { left: 48, top: 8, bottom: 22 };

const sum = (values) => values.reduce((total, it) => total + it, 0);

function columnsOf(history, right) {
  const width = (right - MARGIN.left) / Math.max(MIN_COLUMNS, history.length);
  return history.map((period, position) => ({ period, width, x: right - (history.length - position) * width }));
}

// A quiet spell is one period, however long it was, so each mark gives its own age.
function timeMarks(columns, y) {
  const ageMs = (position) => 1000 * sum(columns.slice(position).map((it) => it.period.seconds));
  const step = Math.ceil(110 / (columns[0]?.width ?? 1));
  return columns.flatMap(({ x }, position) =>
    (columns.length - position) % step ? [] : svg("text", { x, y, "text-anchor": "middle" }, `${duration(ageMs(position))} ago`));
}

export function drawHeat({ partitions, history }) {
  const map = find("#heat");
  const height = Math.min(MAP_HEIGHT.most, Math.max(MAP_HEIGHT.least, MAP_HEIGHT.row * partitions.length));
  const row = height / partitions.length;
  const gap = row > 6 ? 2 : 0;
  const right = map.clientWidth - (row >= MIN_LABELLED_ROW ? 110 : 0);
  const columns = columnsOf(history, right);
  const most = Math.max(0, ...history.map((it) => Math.max(...it.consumed)));
  const rows = partitions.map((partition, number) => {
    const place = { y: number * row, height: row - gap };
    const cells = columns.flatMap(({ period, x, width }) => {
      const [consumed, throttled] = [period.consumed[number], period.throttled[number]];
      if (!consumed && !throttled) return [];
      const strength = throttled ? 0.6 + (0.4 * throttled) / (consumed + throttled) : 0.08 + (0.92 * consumed) / most;
      const tip = `Partition ${number}: ${rate(consumed)} units a second, and ${rate(throttled)} throttled`;
      const look = { "data-tone": throttled ? "bad" : "accent", opacity: strength };
      return svg("rect", { ...place, x, width, ...look }, svg("title", {}, tip));
    });
    const y = (number + 0.5) * row + 3;
    const labels = [
      svg("text", { x: MARGIN.left - 8, y, "text-anchor": "end" }, `${number}`),
      svg("text", { x: right + 8, y }, `${rate(partition.consumed)}/s, × ${partition.multiplier.toFixed(2)}`),
    ];
    const ground = svg("rect", { ...place, x: MARGIN.left, width: Math.max(0, right - MARGIN.left) });
    return svg("g", {}, ground, cells, row >= MIN_LABELLED_ROW ? labels : []);
  });
  setStyle(map, { height: `${height + MARGIN.bottom}px` });
  map.replaceChildren(...rows, ...timeMarks(columns, height + 16));
}

export function drawHistory({ history, maximum }) {
  const chart = find("#history");
  const [right, bottom] = [chart.clientWidth, chart.clientHeight - MARGIN.bottom];
  const columns = columnsOf(history, right);
  const allowed = (period) => period.provisioned ?? maximum ?? 0;
  const highest = Math.max(1, ...history.map((it) => Math.max(allowed(it), sum(it.consumed) + sum(it.throttled))));
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil((1.05 * highest) / magnitude) * magnitude;
  const y = (units) => bottom - (units / top) * (bottom - MARGIN.top);

  const levels = [0, top / 2, top].flatMap((units) => [
    svg("line", { x1: MARGIN.left, x2: right, y1: y(units), y2: y(units) }),
    svg("text", { x: MARGIN.left - 8, y: y(units) + 4, "text-anchor": "end" }, rate(units)),
  ]);
  const bars = columns.flatMap(({ period, x, width }) => {
    const bar = (tone, from, units) =>
      svg("rect", { x, width, y: y(from + units), height: y(0) - y(units), "data-tone": tone, opacity: 0.8 });
    return [bar("accent", 0, sum(period.consumed)), bar("bad", sum(period.consumed), sum(period.throttled))];
  });
  const steps = columns.filter(({ period }) => allowed(period))
    .map(({ period, x, width }, position) => `${position ? "L" : "M"}${x} ${y(allowed(period))}h${width}`);
  chart.replaceChildren(...levels, ...bars, svg("path", { d: steps.join("") }), ...timeMarks(columns, bottom + 16));
}
