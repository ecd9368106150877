// Calls to the gateway that served this page.

const TIMEOUT_MS = 20_000;

export const changes = new EventTarget();

async function call(path, body) {
  let response, answer;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    answer = await response.json();
  } catch {
    throw new Error("The gateway does not answer.");
  }
  if (response.ok) return answer;
  const code = answer.__type?.split("#").pop();
  const message = answer.error ?? `${code}: ${answer.message ?? answer.Message}`;
  throw Object.assign(new Error(message), { code, status: response.status });
}

export const view = (name, request) => call(`api/${name}`, request);

export const adminView = (route, query = {}) => call(`/_admin/v1/${route}?${new URLSearchParams(query)}`);

export async function admin(route, request) {
  try {
    return await call(`/_admin/v1/${route}`, request);
  } finally {
    changes.dispatchEvent(new Event("change"));
  }
}

export const dynamodb = (region, operation, request) => view("dynamodb", { region, operation, request });
