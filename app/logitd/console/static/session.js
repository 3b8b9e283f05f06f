// The token, and whose it is. Only one that the server knows is ever kept.
import { h, muted } from "./dom.js";
import { ask, field } from "./forms.js";

const KEY = "logitd-token";
export const session = { token: null, name: null, role: null };

export const bearing = (token) => (token ? { Authorization: `Bearer ${token}` } : {});

async function adopt(token) {
  const response = await fetch(new URL("whoami", document.baseURI), { headers: bearing(token) });
  const { name, role } = await response.json();
  if (!role) throw new Error("The server does not know this token.");
  Object.assign(session, { token, name, role });
  sessionStorage.setItem(KEY, token);
  dispatchEvent(new Event("sessionchange"));
}

// The link that the server prints has the token after the #, which a browser sends nowhere.
async function resume() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) history.replaceState(null, "", "#/");
  if (linked) await adopt(linked).catch(() => null);
  if (!session.token && sessionStorage.getItem(KEY)) await adopt(sessionStorage.getItem(KEY)).catch(() => null);
}

// A page that opens while a token is being checked waits for that.
let resuming = Promise.resolve();
export const resumeSession = () => (resuming = resuming.then(resume));

export function signOut() {
  Object.assign(session, { token: null, name: null, role: null });
  sessionStorage.removeItem(KEY);
  dispatchEvent(new Event("sessionchange"));
}

function askForToken() {
  const input = h("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const body = [
    muted("Enter the token that you were given, or what the command “logitd token” prints on the server."),
    field("Token", input, "It is kept until you sign out, or this tab closes."),
  ];
  return ask("Sign in", "Continue", body, () => adopt(input.value.trim()));
}

// Calls that are refused together share one dialog.
let asking = null;
export const signIn = () => (asking ??= askForToken().finally(() => (asking = null)));
