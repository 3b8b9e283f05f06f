// Calls to the public API. Paths are relative, so the console works behind a prefix.
import { h, muted } from "./dom.js";
import { ask, field } from "./forms.js";

export const token = () => sessionStorage.getItem("logitd-token");
export const modelPath = (name, rest = "") => `models/${encodeURIComponent(name)}${rest}`;
// An option's list is a line of CSV.
export const list = (names) => (names.length ? names.map((name) => `"${name.replaceAll('"', '""')}"`).join(",") : null);

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return url;
}

let asking = null;

async function askForToken(problem) {
  const input = h("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const given = await ask("This server needs a token", "Continue", muted(problem.detail), field("Token", input, "It is kept until this tab closes."));
  if (given) sessionStorage.setItem("logitd-token", input.value.trim());
  return given;
}

export async function send(method, path, { query, json, body, headers } = {}) {
  for (;;) {
    const authorization = token() && { Authorization: `Bearer ${token()}` };
    const response = await fetch(address(path, query), { method, body: body ?? JSON.stringify(json), headers: { ...authorization, ...headers } });
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
    if (response.status !== 401 || !(await (asking ??= askForToken(problem).finally(() => (asking = null))))) throw problem;
  }
}

export const call = async (...request) => (await send(...request)).json();
