// Turns each overview into links that the map, the chart and the table all draw.

const COLOURS = 6;
const RECENT_MS = 2500;
const SLOW_POLL_MS = 8000;

const readings = new Map(); // by link, its latency totals at the last few polls

export function linksOf({ status, latencies }, now) {
  const names = status.regions.map((region) => region.name);
  const pairs = names.flatMap((from) => names.filter((to) => to !== from).map((to) => [from, to]));
  return pairs.map(([origin, destination], position) => {
    const isIt = (it) => it.origin === origin && it.destination === destination;
    const report = status.links.find(isIt);
    const name = `${origin} → ${destination}`;
    const latencyMs = recentLatency(name, latencies[destination], origin, now);
    const isDown = !report || report.pending === null;
    return {
      name,
      origin,
      destination,
      isDown,
      colour: `var(--series-${position % COLOURS})`,
      isPaused: Boolean(report?.paused),
      isBusy: latencyMs > 0 || report?.pending > 0,
      pending: report?.pending ?? null,
      // What has just arrived counts too, or a link that keeps up would always show nothing.
      lagMs: isDown || report.lag_s === null ? null : Math.max(1000 * report.lag_s, latencyMs),
      faults: status.faults.filter(isIt),
    };
  });
}

function recentLatency(name, totals, origin, now) {
  if (!totals) return 0;
  const [count, sum] = Object.hasOwn(totals, origin) ? totals[origin] : [0, 0];
  const earlier = readings.get(name) ?? [];
  const recent = earlier.filter((it) => now - it.at <= (it === earlier.at(-1) ? SLOW_POLL_MS : RECENT_MS));
  readings.set(name, [...recent, { at: now, count, sum }]);
  const [first] = recent;
  return first && count > first.count ? (1000 * (sum - first.sum)) / (count - first.count) : 0;
}
