// One item as every region holds it, and a form that writes it in any of them.

import { changes, dynamodb, view } from "./api.js";
import { find, html, pill, redraw, smallButton, syncList, toast } from "./dom.js";
import { attribute, clock, inFull, shownName, shownValue } from "./format.js";
import { parseAttributes, plainText } from "./plain.js";
import { nameOf, openTrace, regionOf } from "./trace.js";

const MAX_ATTRIBUTES = 200;

const [lookup, writing] = [find("#lookup"), find("#write")];
const copies = find("#copies");
let tables = [];
let described = { table: null, keys: [] }; // the chosen table's key attributes, each a name and a type
let wanted = null; // the key on show

export async function drawItem(status) {
  tables = status.tables;
  find("#no-tables").hidden = tables.length > 0;
  find("#item-body").hidden = !tables.length;
  setOptions(lookup.elements.table, [...new Set(tables.map((it) => it.name))]);
  setOptions(writing.elements.region, replicas().map((it) => it.region));
  if (tables.length && described.table !== lookup.elements.table.value) await describeTable();
  await refreshCopies();
}

export async function showItem(write) {
  const { table, partition, sort } = lookup.elements;
  table.value = write.table;
  await describeTable();
  const parts = Object.values(write.key).map((it) => Object.values(it)[0]);
  [partition.value, sort.value = ""] = parts;
  await lookUp(...parts); // not from the fields, which cannot hold a line break
  find("#item").scrollIntoView({ block: "nearest" });
  partition.focus();
}

const replicas = () =>
  tables.filter((it) => it.name === lookup.elements.table.value).flatMap((it) => it.replicas);

const setOptions = (select, names) =>
  syncList(select, names, (it) => it, (it) => ({ node: html("option", {}, it) }));

async function describeTable() {
  const name = lookup.elements.table.value;
  setOptions(writing.elements.region, replicas().map((it) => it.region));
  wanted = null;
  try {
    const asking = replicas().map((it) => dynamodb(it.region, "DescribeTable", { TableName: name }));
    const { KeySchema, AttributeDefinitions } = (await Promise.any(asking)).Table;
    if (name !== lookup.elements.table.value) return;
    const types = new Map(AttributeDefinitions.map((it) => [it.AttributeName, it.AttributeType]));
    described = { table: name, keys: KeySchema.map((it) => [it.AttributeName, types.get(it.AttributeName)]) };
  } catch (error) {
    find("#lookup-error").textContent = error.errors?.[0]?.message ?? `There is no table ${name}.`;
    return;
  }
  const label = (role, [name, type]) =>
    `${role}: ${shownName(name)}${{ S: "", N: ", a number", B: ", in base64" }[type]}`;
  const [partition, sort] = described.keys;
  find("#lookup-error").textContent = "";
  find("#partition-name").textContent = label("Partition key", partition);
  find("#sort-name").textContent = sort ? label("Sort key", sort) : "";
  find("#sort-field").hidden = !sort;
  lookup.elements.sort.required = Boolean(sort);
}

function lookUp(partition, sort) {
  const table = lookup.elements.table.value;
  wanted = { table, partition_key: partition, sort_key: described.keys[1] ? sort : null };
  return refreshCopies();
}

async function refreshCopies() {
  const request = wanted;
  if (!request) return redraw(copies, null, () => []);
  const answer = await view("item", request).catch((error) => ({ error: error.message }));
  if (request !== wanted) return;
  const problem = find("#lookup-error");
  redraw(problem, answer.error ?? "", () => answer.error ?? []);
  redraw(copies, answer, () => (answer.error ? [] : buildCopies(answer)));
}

function buildCopies({ held, unreachable }) {
  const order = ({ write }) => (write ? `${write.time} ${write.replica}` : "");
  const newest = Object.values(held).reduce((best, it) => (order(it) > order(best) ? it : best));
  const card = (region, state, ...body) => html(
    "article",
    { "aria-label": region },
    html("header", {}, html("h3", {}, region), html("span", { class: "spacer" }), state),
    ...body,
  );
  const cards = Object.entries(held).map(([region, copy]) => {
    const isNewest = !newest.write || (copy.write && nameOf(copy.write) === nameOf(newest.write));
    const state = newest.write && (isNewest ? pill("good", "latest") : pill("warn", "behind"));
    return card(region, state, attributesOf(copy, newest), copy.write && footerOf(region, copy));
  });
  return [...cards, ...unreachable.map((region) => card(region, pill("bad", "no answer")))];
}

function attributesOf({ item, write }, newest) {
  if (!item) return html("dl", { class: "muted" }, write ? "Deleted" : "No item");
  const names = Object.keys(item);
  const rows = names.slice(0, MAX_ATTRIBUTES).flatMap((name) => {
    const latest = attribute(newest.item, name);
    const tone = latest && inFull(latest) === inFull(item[name]) ? undefined : "warn";
    return [html("dt", {}, shownName(name)), html("dd", { "data-tone": tone }, shownValue(item[name]))];
  });
  const more = names.length > MAX_ATTRIBUTES && html("dt", {}, `${names.length - MAX_ATTRIBUTES} more`);
  return html("dl", { class: "mono" }, rows, more);
}

function footerOf(region, { write, item }) {
  return html(
    "footer",
    {},
    html("span", { class: "muted", title: write.time }, `From ${regionOf(write)} at ${clock(write.time)}`),
    html("span", { class: "spacer" }),
    item && smallButton("Edit", `Edit the item in ${region}`, () => edit(region, item, write.key)),
    smallButton("Trace", `Trace the write that ${region} holds`, () => openTrace(write)),
  );
}

function edit(region, item, key) {
  const rest = Object.fromEntries(Object.entries(item).filter(([name]) => !Object.hasOwn(key, name)));
  const [fields, plain] = [writing.elements, plainText({ M: rest })];
  fields.attributes.value = plain ?? JSON.stringify(rest);
  fields.typed.checked = plain === null;
  fields.region.value = region;
  fields.attributes.focus();
}

function keyInFields() {
  const shown = wanted ? [wanted.partition_key, wanted.sort_key] : [];
  return [lookup.elements.partition, lookup.elements.sort].map(({ value }, n) =>
    shown[n]?.replace(/[\r\n]/g, "") === value ? shown[n] : value);
}

async function write(isDelete) {
  const { attributes, typed, region } = writing.elements;
  if (described.table !== lookup.elements.table.value) throw new Error("The table's key is not known yet.");
  const parts = keyInFields();
  const Key = Object.fromEntries(described.keys.map(([name, type], n) => [name, { [type]: parts[n] }]));
  const TableName = described.table;
  if (isDelete) {
    await dynamodb(region.value, "DeleteItem", { TableName, Key });
  } else {
    const given = parseAttributes(attributes.value.trim() || "{}", typed.checked);
    const clash = Object.keys(Key).find((it) =>
      attribute(given, it) && JSON.stringify(given[it]) !== JSON.stringify(Key[it]));
    if (clash) throw new Error(`${shownName(clash)} is a key, and differs from the one above.`);
    await dynamodb(region.value, "PutItem", { TableName, Item: { ...Key, ...given } });
  }
  toast(`${isDelete ? "Deleted" : "Written"} in ${region.value}.`);
  await lookUp(...parts);
  changes.dispatchEvent(new Event("change"));
}

lookup.elements.table.addEventListener("change", () => describeTable().then(refreshCopies));
lookup.addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(...keyInFields());
});
writing.addEventListener("submit", (event) => {
  event.preventDefault();
  const problem = find("#write-error");
  problem.textContent = "";
  if (!lookup.reportValidity()) return;
  write(event.submitter?.value === "delete").catch((error) => (problem.textContent = error.message));
});
