// Calls to the public API. Paths are relative, so the console works behind a prefix.
import { h } from "./dom.js";
import { refresh } from "./forms.js";
import { bearing, session, signIn } from "./session.js";
import { inScreenWords } from "./wording.js";

export const modelPath = (name, rest = "") => `models/${encodeURIComponent(name)}${rest}`;
export const pageOf = (name, tab, version) => `#/models/${name}/${tab}${version ? `?version=${version}` : ""}`;

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return url;
}

const ADVICE = new Set(["detail", "message", "fault", "held_because"]);
export const parsed = (json) =>
  JSON.parse(json, (key, value) => (ADVICE.has(key) && typeof value === "string" ? inScreenWords(value) : value));

function withRemedy(problem) {
  if (problem.code === "release_changed") {
    const detail = "The live release has changed since this page was loaded, so nothing was done.";
    return { ...problem, detail, remedy: h("button", { type: "button", onclick: refresh }, "Show what is live now") };
  }
  if (![401, 403].includes(problem.status)) return problem;
  const lack =
    session.role === "score" ? "Your token is for scoring, and this needs an admin's." : "This needs a token.";
  const remedy = h("button", { type: "button", onclick: async () => (await signIn()) && refresh() }, "Enter a token");
  return { ...problem, detail: problem.status === 401 ? lack : problem.detail, remedy };
}

// A call that is `unprompted` is the console's own idea, so it never interrupts with a dialog.
export async function send(method, path, { query, json, body, headers, unprompted } = {}) {
  for (;;) {
    const request = { method, body: body ?? JSON.stringify(json), headers: { ...bearing(session.token), ...headers } };
    const response = await fetch(address(path, query), request).catch(() => {
      // A browser refuses to send a file that has changed since it was chosen, and does not say so.
      throw new Error(`The server did not answer.${body ? " If the file has changed, choose it again." : ""}`);
    });
    if (response.ok) return response;
    const { status } = response;
    const problem = await response
      .text()
      .then(parsed)
      .catch(() => ({ status, detail: `The server answered ${status}.` }));
    const mayAsk = status === 401 && !unprompted && session.role !== "score";
    if (!mayAsk || !(await signIn())) throw withRemedy(problem);
  }
}

export const call = async (...request) => parsed(await (await send(...request)).text());
