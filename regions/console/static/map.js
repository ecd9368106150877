// The regions on a ring, with a wire for each direction between them.

import { admin } from "./api.js";
import { find, html, pill, setStyle, smallButton, svg, syncList } from "./dom.js";
import { count, duration, faultInWords } from "./format.js";
import { act } from "./links.js";

const MAX_ROOMY_REGIONS = 4;
const MARGIN = { x: 72, y: 50 };
const LATE_MS = 500;

const map = find("#map");

export function drawMap(status, links) {
  map.classList.toggle("crowded", status.regions.length > MAX_ROOMY_REGIONS);
  map.style.minHeight = status.regions.length > 6 ? `${44 * status.regions.length + 80}px` : "";
  const places = placesOf(status.regions.map((region) => region.name));
  const nodes = status.regions.map((region) => describe(region, status, links, places));
  syncList(find("#nodes"), nodes, (it) => it.name, createNode);
  const wires = links.map((link) => ({ link, ...curve(places, link) }));
  syncList(find("#wires"), wires, (it) => it.link.name, createWire);
  find("#tags").replaceChildren(...wires.map(tag));
}

function placesOf(names) {
  const turn = (2 * Math.PI) / names.length;
  const start = names.length === 2 ? -Math.PI / 2 : names.length === 4 ? -turn / 2 : 0;
  const ring = names.map((_, n) => [Math.sin(start + n * turn), -Math.cos(start + n * turn)]);
  const stretch = (axis, size, margin) => {
    const values = ring.map((it) => it[axis]);
    const [low, range] = [Math.min(...values), Math.max(...values) - Math.min(...values)];
    return values.map((it) => margin + (size - 2 * margin) * (range > 0.01 ? (it - low) / range : 0.5));
  };
  const [xs, ys] = [stretch(0, map.clientWidth, MARGIN.x), stretch(1, map.clientHeight, MARGIN.y)];
  return new Map(names.map((name, n) => [name, { x: xs[n], y: ys[n] }]));
}

function describe({ name, reachable, problems }, status, links, places) {
  const replicas = status.tables.flatMap((it) => it.replicas).filter((it) => it.region === name);
  const items = replicas.reduce((sum, it) => sum + (it.item_count ?? 0), 0);
  const faults = status.faults.filter((it) => it.region === name);
  const own = links.filter((it) => it.origin === name || it.destination === name);
  const isOut = !reachable || faults.some((it) => it.kind === "outage");
  return {
    name,
    place: places.get(name),
    tone: isOut ? "bad" : problems.length || faults.length ? "warn" : "good",
    text: reachable ? faults.map(faultInWords).join(", ") || count(items, "item") : "down",
    hasLinks: own.length > 0,
    isIsolated: own.every((it) => it.isPaused),
    pauses: own.flatMap((it) => it.faults).filter((it) => it.kind === "pause" && !it.table),
  };
}

function createNode(region) {
  const text = html("p", { class: "muted" });
  const button = smallButton("", "", () => act(() => region.isIsolated
    ? admin("faults/lift", { faults: region.pauses })
    : admin("faults/isolate", { region: region.name })));
  const node = html("div", { class: "node" }, html("h3", {}, region.name), text, button);
  const update = (latest) => {
    region = latest;
    setStyle(node, { left: `${region.place.x}px`, top: `${region.place.y}px` });
    node.dataset.tone = region.tone;
    text.textContent = region.text;
    button.hidden = !region.hasLinks;
    button.textContent = region.isIsolated ? "Rejoin" : "Isolate";
    button.ariaLabel = `${button.textContent} ${region.name}`;
  };
  return { node, update };
}

// Bowed to its right, so that the two directions stay apart.
function curve(places, link) {
  const [from, to] = [places.get(link.origin), places.get(link.destination)];
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const bow = 46 / Math.hypot(dx, dy);
  const via = { x: from.x + dx / 2 - dy * bow, y: from.y + dy / 2 + dx * bow };
  const at = (t) => {
    const mix = (axis) => (1 - t) ** 2 * from[axis] + 2 * t * (1 - t) * via[axis] + t ** 2 * to[axis];
    return { x: mix("x"), y: mix("y") };
  };
  const [tip, next] = [at(0.7), at(0.71)];
  const degrees = (Math.atan2(next.y - tip.y, next.x - tip.x) * 180) / Math.PI;
  return {
    path: `M${from.x} ${from.y}Q${via.x} ${via.y} ${to.x} ${to.y}`,
    arrow: `translate(${tip.x} ${tip.y}) rotate(${degrees})`,
    label: at(places.size === MAX_ROOMY_REGIONS ? 0.32 : 0.43),
  };
}

function createWire({ link }) {
  const wire = svg("path", { class: "wire" });
  const arrow = svg("path", { class: "arrow", d: "M7 0-6 6-3 0-6-6Z" });
  const update = ({ link, path, arrow: transform }) => {
    const moving = link.lagMs >= LATE_MS ? "slow" : "busy";
    wire.dataset.flow = link.isPaused || link.isDown ? "cut" : link.isBusy ? moving : "idle";
    wire.setAttribute("d", path);
    arrow.setAttribute("transform", transform);
  };
  return { node: svg("g", { style: { "--colour": link.colour } }, wire, arrow), update };
}

function tag({ link, label }) {
  let node = pill("bad", link.isDown ? "down" : link.pending ? `${link.pending} held` : "paused");
  if (!link.isDown && !link.isPaused) {
    const text = link.isBusy && link.lagMs !== null ? duration(link.lagMs) : "idle";
    node = pill(link.lagMs >= LATE_MS ? "warn" : "plain", text);
  }
  setStyle(node, { left: `${label.x}px`, top: `${label.y}px` });
  return node;
}
