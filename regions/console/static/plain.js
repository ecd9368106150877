// Plain JSON to and from DynamoDB JSON. Numbers stay text, as they have up to 38 digits.

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

export function parseAttributes(text, isTyped) {
  let parsed;
  try {
    parsed = JSON.parse(text);
  } catch (error) {
    throw new Error(`That is not JSON: ${error.message}`);
  }
  if (parsed?.constructor === Array || typeof parsed !== "object" || parsed === null) {
    throw new Error('Write the attributes as an object, such as {"status": "shipped"}.');
  }
  if (isTyped) return parsed;
  // Each string and number becomes a string that begins with its type.
  const tagged = text.replace(STRING_OR_NUMBER, (it) =>
    it[0] === '"' ? `"S${it.slice(1)}` : `"N${it}"`);
  return typed(JSON.parse(tagged)).M;
}

function typed(value) {
  if (value === null) return { NULL: true };
  if (typeof value === "boolean") return { BOOL: value };
  if (typeof value === "string") return { [value[0]]: value.slice(1) };
  if (Array.isArray(value)) return { L: value.map(typed) };
  return { M: Object.fromEntries(Object.entries(value).map(([k, v]) => [k.slice(1), typed(v)])) };
}

// Null if it holds a set or a binary value, which plain JSON cannot say.
export function plainText(value) {
  const [[type, content]] = Object.entries(value);
  if (type === "N") return content;
  if (type === "NULL") return "null";
  if (type === "S" || type === "BOOL") return JSON.stringify(content);
  if (type !== "L" && type !== "M") return null;
  const parts = Object.values(content).map(plainText);
  if (parts.includes(null)) return null;
  if (type === "L") return `[${parts.join(", ")}]`;
  return `{${Object.keys(content).map((it, n) => `${JSON.stringify(it)}: ${parts[n]}`).join(", ")}}`;
}
