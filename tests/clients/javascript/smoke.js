// Makes a global table, loses a write in a partition, and meets an outage.
import {
  ConditionalCheckFailedException,
  DynamoDB,
  InternalServerError,
  waitUntilTableExists,
} from "@aws-sdk/client-dynamodb";

const endpoint = process.env.GLOBALTABLES_ENDPOINT ?? "http://127.0.0.1:8000";
const credentials = { accessKeyId: "dummy", secretAccessKey: "dummy" };
const [us, eu] = ["us-east-1", "eu-west-1"].map(
  (region) => new DynamoDB({ region, endpoint, credentials, maxAttempts: 1 }),
);
const TableName = "orders";
const Key = { id: { S: "order-1" } };

async function admin(route, body = {}) {
  const response = await fetch(`${endpoint}/_admin/v1/${route}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
}

const put = (client, status, options) =>
  client.putItem({ TableName, Item: { ...Key, status: { S: status } }, ...options });

async function statusIn(client) {
  const { Item } = await client.getItem({ TableName, Key });
  return Item?.status.S ?? "nothing";
}

async function expectError(kind, call) {
  const error = await call.then(() => new Error("the call succeeded"), (thrown) => thrown);
  if (!(error instanceof kind)) throw error;
  return error.name;
}

await us.createTable({
  TableName,
  KeySchema: [{ AttributeName: "id", KeyType: "HASH" }],
  AttributeDefinitions: [{ AttributeName: "id", AttributeType: "S" }],
  BillingMode: "PAY_PER_REQUEST",
});
await us.updateTable({ TableName, ReplicaUpdates: [{ Create: { RegionName: "eu-west-1" } }] });
await admin("wait");
await waitUntilTableExists({ client: eu, maxWaitTime: 60 }, { TableName });

await admin("faults/isolate", { region: "eu-west-1" });
const ifNew = { ConditionExpression: "attribute_not_exists(id)" };
await put(us, "shipped", ifNew);
console.log("cut off, eu-west-1 reads", await statusIn(eu));
await put(eu, "cancelled", ifNew);

await admin("heal");
await admin("wait");
console.log("healed, us-east-1 reads", await statusIn(us));
console.log("a third order:", await expectError(ConditionalCheckFailedException, put(us, "new", ifNew)));

await admin("faults/outage", { region: "us-east-1" });
console.log("in an outage:", await expectError(InternalServerError, statusIn(us)));
await admin("heal");
