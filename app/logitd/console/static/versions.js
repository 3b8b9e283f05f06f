// One model's versions side by side, and its history.
import { call, modelPath, pageOf } from "./api.js";
import { badge, card, fixed, h, heldNote, number, percent, table, when, whole } from "./dom.js";
import { releases, withThreshold } from "./releases.js";

// Each costs a report. An older version's reason shows when it is promoted.
const MOST_EXPLAINED = 10;

const CHANGES = {
  add: (event) => `Added version ${event.version}${event.live ? " and made it live" : ""}`,
  release: (event) => `Made version ${event.version} live${withThreshold(event)}`,
  rollback: (event) => `Rolled back to version ${event.version}${withThreshold(event)}`,
  delete: (event) => (event.version ? `Deleted version ${event.version}` : "Deleted every version"),
  challenge: ({ version, share }) =>
    version
      ? `Tried version ${version} ${share ? `on ${percent(share)} of requests` : "in shadow"}`
      : "Ended the challenge",
};

const HISTORY_COLUMNS = [
  ["Change", (event) => [CHANGES[event.kind](event), event.note && h("small", {}, event.note)]],
  ["By", (event) => event.by ?? "–"],
  ["When", (event) => when(event.time)],
];

async function reasonsForHolding(name, versions, events) {
  const neverLive = versions.filter(({ version }) => !events.some((event) => event.live && event.version === version));
  const read = ({ version }) => call("GET", modelPath(name, "/report"), { query: { version } }).catch(() => ({}));
  const reports = await Promise.all(neverLive.slice(-MOST_EXPLAINED).map(read));
  return new Map(reports.filter((own) => own.held_because).map((own) => [own.version, own.held_because]));
}

export async function versionsPage({ name, reload }) {
  const { versions, events, release } = await call("GET", modelPath(name, "/versions"));
  const live = versions.some((version) => version.live) ? await call("GET", modelPath(name, "/release")) : null;
  const held = await reasonsForHolding(name, versions, events);
  const actions = releases({ name, release, reload });
  const status = ({ version, live: isLive }) => [
    isLive && badge("Live", "good"),
    held.has(version) && badge("Held", "warn"),
    live?.challenger?.version === version && badge("Challenger"),
  ];
  const promote = (row) =>
    h("button", { "aria-label": `Promote version ${row.version}`, onclick: () => actions.makeLive(row) }, "Promote");
  const columns = [
    ["Version", (row) => h("a.whole", { href: pageOf(name, "report", row.version) }, `Version ${row.version}`)],
    ["Status", (row) => h("div.row", {}, status(row), !row.live && promote(row))],
    ["AUC", (row) => fixed(row.auc), true],
    ["Log loss", (row) => fixed(row.log_loss), true],
    ["Threshold", (row) => number(row.threshold), true],
    ["Rows", (row) => whole(row.rows), true],
    ["Coefficients", (row) => whole(row.coefficients), true],
    ["Warnings", (row) => whole(row.warnings), true],
    ["Method", (row) => row.method],
    ["Created", (row) => when(row.created)],
  ];
  const since = live && `Version ${live.version} has been live since ${when(live.since)}${withThreshold(live)}.`;
  // While there is a challenger, a rollback only ends that.
  const back = live?.challenger
    ? h("button", { onclick: () => actions.endChallenge(live.challenger) }, "End the challenge")
    : h("button", { disabled: !live?.earlier, onclick: () => actions.rollBack(live.earlier) }, "Roll back");
  const heading = h("div.row.spread", {}, h("p", {}, since ?? "No version is live."), back);
  const reasons = [...held].map(([version, why]) => heldNote(why, `Version ${version} was held`));
  return [
    card(null, null, heading, table("Versions", columns, versions.toReversed()), reasons.toReversed()),
    card("History", null, table("History", HISTORY_COLUMNS, events.toReversed())),
  ];
}
