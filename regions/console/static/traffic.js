// Sample traffic: orders that change in every region. The page sends it, so it ends with the page.

import { admin, dynamodb } from "./api.js";
import { find, toast } from "./dom.js";

const TABLE = "sample-orders";
const INTERVAL_MS = 125;
const MAX_CALLS_IN_FLIGHT = 3; // a browser has six connections, and the page needs the others
const ORDERS = 60;
const JOIN_TIMEOUT_S = 15;
const STATES = ["placed", "paid", "packed", "shipped", "delivered", "cancelled"];

const toggle = find("#traffic");
let session = 0;

toggle.checked = false; // a browser would bring it back after a reload
toggle.addEventListener("change", () => {
  const own = ++session;
  if (!toggle.checked) return;
  run(() => own === session).catch((error) => {
    if (own === session) toggle.checked = false;
    toast(`Sample traffic is off: ${error.message}`, "bad");
  });
});
find("#start-traffic").addEventListener("click", () => toggle.checked || toggle.click());

const below = (limit) => Math.floor(Math.random() * limit);

async function run(isWanted) {
  const regions = await prepareTable();
  let [inFlight, lacking] = [0, new Set()];
  for (let turn = 0; isWanted(); turn++) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    if (lacking.size === regions.length) throw new Error(`the table ${TABLE} has gone.`);
    if (inFlight >= MAX_CALLS_IN_FLIGHT || !isWanted()) continue;
    const Item = {
      id: { S: `order-${100 + below(ORDERS)}` },
      status: { S: STATES[below(STATES.length)] },
      total: { N: `${10 + below(190)}` },
    };
    inFlight++;
    // A region that fails is part of the show, and the page says so already.
    const region = regions[turn % regions.length];
    dynamodb(region, "PutItem", { TableName: TABLE, Item })
      .catch((error) => error.code === "ResourceNotFoundException" && lacking.add(region))
      .finally(() => inFlight--);
  }
}

async function prepareTable() {
  const status = await admin("status");
  const regions = status.regions.filter((it) => it.reachable).map((it) => it.name);
  const holders = status.tables.find((it) => it.name === TABLE)?.replicas.map((it) => it.region) ?? [];
  if (!regions.length) throw new Error("no region answers.");
  if (!holders.length) {
    await dynamodb(regions[0], "CreateTable", {
      TableName: TABLE,
      KeySchema: [{ AttributeName: "id", KeyType: "HASH" }],
      AttributeDefinitions: [{ AttributeName: "id", AttributeType: "S" }],
      BillingMode: "PAY_PER_REQUEST",
    });
    holders.push(regions[0]);
  }
  for (const RegionName of regions.filter((it) => !holders.includes(it))) {
    const ReplicaUpdates = [{ Create: { RegionName } }];
    await dynamodb(holders[0], "UpdateTable", { TableName: TABLE, ReplicaUpdates });
    const report = await admin("wait", { table: TABLE, timeout_s: JOIN_TIMEOUT_S });
    if (!report.caught_up) throw new Error(report.waiting_for.join("; "));
  }
  return regions;
}
