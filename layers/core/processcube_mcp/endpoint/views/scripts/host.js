// The conversation with the host: JSON-RPC over postMessage, as the MCP Apps extension defines it.

const awaited = new Map();
const listeners = new Map();
let lastId = 0;
let hostCapabilities = {};

const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

function request(method, params) {
  return new Promise((resolve, reject) => {
    awaited.set(++lastId, { resolve, reject });
    post({ id: lastId, method, params });
  });
}

addEventListener("message", ({ source, data }) => {
  if (source !== parent || data?.jsonrpc !== "2.0") return;
  if (!data.method) {
    if (data.error) awaited.get(data.id)?.reject(new Error(data.error.message));
    else awaited.get(data.id)?.resolve(data.result);
    awaited.delete(data.id);
  } else if (data.id === undefined) {
    listeners.get(data.method)?.(data.params);
  } else if (["ping", "ui/resource-teardown"].includes(data.method)) {
    post({ id: data.id, result: {} });
  } else {
    post({ id: data.id, error: { code: -32601, message: "Method not found" } });
  }
});

export async function connect({ onContext, onInput, onResult, onCancel }) {
  listeners.set("ui/notifications/host-context-changed", onContext);
  listeners.set("ui/notifications/tool-input", (input) => onInput(input.arguments ?? {}));
  listeners.set("ui/notifications/tool-result", (result) => onResult(readResult(result)));
  listeners.set("ui/notifications/tool-cancelled", onCancel);
  const host = await request("ui/initialize", {
    protocolVersion: "2026-01-26",
    appInfo: { name: "processcube-mcp", version: document.documentElement.dataset.version },
    appCapabilities: {},
  });
  hostCapabilities = host.hostCapabilities ?? {};
  onContext(host.hostContext ?? {});
  post({ method: "ui/notifications/initialized", params: {} });
  new ResizeObserver(() => {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    post({ method: "ui/notifications/size-changed", params: { height } });
  }).observe(document.body);
}

// `crypto.randomUUID` is missing in a frame that is no secure context.
export const newRequestId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const hostCan = (capability) => capability in hostCapabilities;

/** Never rejects: `lost` says that no result came, so nobody knows whether the call ran. */
export function callTool(name, args) {
  const lost = ({ message }) => ({
    failed: true,
    lost: true,
    // Hosts have no code for this. They pass on the status or the body of the server's reply.
    signedOut: /\b401\b|unauthori[sz]ed|invalid_token/i.test(message),
    message: "",
    facts: {},
    meta: {},
  });
  const call = (more) => request("tools/call", { name, arguments: { ...args, ...more } });
  // Where the host has not asked the server's question, the server gives a link to ask it in the browser.
  const answered = (result) => (isUnasked(result) ? call({ confirmInBrowser: true }) : result);
  return call({}).then(answered).then(readResult, lost);
}

// A host that hands the server's question on to us has not asked it, and nothing has happened.
const isUnasked = (result) => result.resultType === "input_required";

function readResult(result) {
  const text = readText((result.content ?? []).map((part) => part.text ?? "").join("\n"));
  const facts = { ...text.facts, ...result.structuredContent };
  const unasked = isUnasked(result);
  return {
    failed: Boolean(result.isError) || unasked,
    message: facts.error ?? facts.message ?? text.message,
    facts: unasked ? { needsConfirmation: true } : facts,
    // For hosts that drop `_meta`, a call with `forView` has it among the facts too.
    meta: { ...facts.view, ...result._meta },
  };
}

/** Some hosts pass on only a result's text. Its last line holds the facts, unless the host has cut it. */
function readText(text) {
  const start = text.trimEnd().lastIndexOf("\n") + 1;
  if (text[start] !== "{") return { message: text, facts: {} };
  const message = text.slice(0, start).trim();
  try {
    return { message, facts: JSON.parse(text.slice(start)) };
  } catch {
    return { message, facts: {} };
  }
}

let identity;

/** The facts of whoami, or none. They only say which controls to offer: the server decides what is allowed. */
export const whoAmI = () =>
  (identity ??= hostCan("serverTools")
    ? callTool("whoami", {}).then(({ facts }) => facts)
    : Promise.resolve({}));

const told = [];

/** Each update replaces the one before, so it repeats them all. */
export function tellModel(text) {
  told.push(text);
  const content = [{ type: "text", text: told.join("\n\n") }];
  request("ui/update-model-context", { content }).catch(console.warn);
}

export const openLink = (url) => request("ui/open-link", { url }).catch(console.warn);

/** Has the host save a file, given as base64. Says whether it did. */
export function saveFile(name, mimeType, blob) {
  const resource = { uri: `file:///${encodeURIComponent(name)}`, mimeType, blob };
  const saving = request("ui/download-file", { contents: [{ type: "resource", resource }] });
  return saving.then(
    (result) => !result?.isError,
    () => false,
  );
}
