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
let chosen = null;
let described = { id: null, keys: [] }; // the chosen table's key attributes, each a name and a type
let wanted = null; // the key on show

export async function drawItem(overview) {
  tables = overview.tables;
  const isSuccessor = (it) => it.name === chosen?.name && it.regions.some((one) => chosen.regions.includes(one));
  const found = tables.find((it) => it.id === chosen?.id) ?? tables.find(isSuccessor);
  // What was typed for one table must never be written to another, so a missing one stays chosen.
  const isTyped = lookup.elements.partition.value || writing.elements.attributes.value;
  if (!found && chosen && isTyped) tables = [...tables, { ...chosen, isMissing: true }];
  find("#no-tables").hidden = tables.length > 0;
  find("#item-body").hidden = !tables.length;
  syncList(lookup.elements.table, tables, (it) => it.id, createTableOption);
  if (tables.length) await choose((found ?? (chosen && isTyped ? chosen : tables[0])).id);
  await refreshCopies();
}

export async function showItem(write) {
  const { partition, sort } = lookup.elements;
  if (!tables.some((it) => it.id === write.table_id)) throw new Error(`There is no table ${write.table}.`);
  await choose(write.table_id);
  const parts = described.keys.map(([name, type]) => write.key[name][type]);
  [partition.value, sort.value = ""] = parts;
  await lookUp(...parts); // not from the fields, which cannot hold a line break
  find("#item").scrollIntoView({ block: "nearest" });
  partition.focus();
}

function createTableOption({ id }) {
  const node = html("option", { value: id });
  const update = ({ name, regions, isMissing }) => {
    const hasNamesake = tables.some((it) => it.name === name && it.id !== id);
    const text = `${name}${hasNamesake ? ` in ${regions.join(", ")}` : ""}${isMissing ? " (missing)" : ""}`;
    redraw(node, text, () => text);
  };
  return { node, update };
}

async function choose(id) {
  chosen = tables.find((it) => it.id === id);
  if (lookup.elements.table.value !== id) lookup.elements.table.value = id;
  syncList(writing.elements.region, chosen.regions, (it) => it, (it) => ({ node: html("option", {}, it) }));
  if (described.id !== id) await describeTable(chosen);
}

async function describeTable({ id, name, regions }) {
  wanted = null;
  find("#write-error").textContent = "";
  try {
    const asking = regions.map((it) => dynamodb(it, "DescribeTable", { TableName: name }));
    const { KeySchema, AttributeDefinitions } = (await Promise.any(asking)).Table;
    if (id !== chosen.id) return;
    const types = new Map(AttributeDefinitions.map((it) => [it.AttributeName, it.AttributeType]));
    described = { id, keys: KeySchema.map((it) => [it.AttributeName, types.get(it.AttributeName)]) };
  } catch (error) {
    return showLookupError(error.errors?.[0]?.message ?? `There is no table ${name}.`);
  }
  const label = (role, [name, type]) =>
    `${role}: ${shownName(name)}${{ S: "", N: ", a number", B: ", in base64" }[type]}`;
  const [partition, sort] = described.keys;
  showLookupError("");
  find("#partition-name").textContent = label("Partition key", partition);
  find("#sort-name").textContent = sort ? label("Sort key", sort) : "";
  find("#sort-field").hidden = !sort;
  lookup.elements.sort.required = Boolean(sort);
}

const showLookupError = (text) => redraw(find("#lookup-error"), text, () => text || []);

function lookUp(partition, sort) {
  wanted = { table: chosen.name, partition_key: partition, sort_key: described.keys[1] ? sort : null };
  return refreshCopies();
}

async function refreshCopies() {
  const request = wanted;
  if (!request) return redraw(copies, null, () => []);
  const answer = await view("item", { ...request, regions: chosen.regions }).catch((error) => ({ error: error.message }));
  if (request !== wanted) return;
  showLookupError(answer.error ?? "");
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
  const names = [...new Set([...Object.keys(item), ...Object.keys(newest.item ?? {})])];
  const rows = names.slice(0, MAX_ATTRIBUTES).flatMap((name) => {
    const [value, latest] = [attribute(item, name), attribute(newest.item, name)];
    const tone = value && latest && inFull(latest) === inFull(value) ? undefined : "warn";
    const text = value ? shownValue(value, latest) : "absent";
    return [html("dt", {}, shownName(name)), html("dd", { "data-tone": tone }, text)];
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
  lookup.elements.partition.value = wanted.partition_key;
  lookup.elements.sort.value = wanted.sort_key ?? "";
  fields.attributes.focus();
}

function keyInFields() {
  const shown = wanted ? [wanted.partition_key, wanted.sort_key] : [];
  return [lookup.elements.partition, lookup.elements.sort].map(({ value }, n) =>
    shown[n]?.replace(/[\r\n]/g, "") === value ? shown[n] : value);
}

async function write(isDelete) {
  const { attributes, typed, region } = writing.elements;
  if (described.id !== chosen.id) throw new Error("The table's key is not known yet.");
  const parts = keyInFields();
  const Key = Object.fromEntries(described.keys.map(([name, type], n) => [name, { [type]: parts[n] }]));
  const TableName = chosen.name;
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

lookup.elements.table.addEventListener("change", ({ target }) => choose(target.value).then(refreshCopies));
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
