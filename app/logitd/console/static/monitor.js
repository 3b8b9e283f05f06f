// After release: the traffic, how the scores turned out, one key's answers, and the challenger.
import { call, modelPath } from "./api.js";
import { between, card, figures, fixed, h, muted, named, number, percent, table, when, whole } from "./dom.js";
import { driftSections } from "./drift.js";
import { field, into, later, menu, refresh, submitting } from "./forms.js";
import { releases } from "./releases.js";
import { overTime } from "./report/review.js";

const FAULT_COLUMNS = [
  ["Null", (own) => percent(own.null_share), true],
  ["Unseen", (own) => percent(own.unseen_share), true],
  ["Out of range", (own) => percent(own.out_of_range_share), true],
];

function trafficCard(traffic) {
  const { rows, window_seconds: seconds, features, drift } = traffic;
  const about = `What version ${traffic.version} scored on this server in the last ${number(seconds / 60)} minutes.`;
  const totals = figures([
    ["Rows", whole(rows)],
    ["Mean probability", percent(traffic.mean_probability)],
    ["Labelled positive", percent(traffic.positive_rate)],
  ]);
  const shifts = rows > 0 && driftSections(drift, traffic.counted_rows, { features, columns: FAULT_COLUMNS });
  return card("Traffic", about, totals, shifts, h("div", {}, h("button", { onclick: refresh }, "Refresh")));
}

function startChallenge(versions, actions) {
  const others = versions.filter((own) => !own.live).reverse();
  if (!others.length) return muted("There is no other version to try.");
  const version = menu(others.map((own, at) => [at, `Version ${own.version}`]));
  const share = h("input", { type: "number", min: 0, max: 100, step: "any", value: 0, required: true });
  const onsubmit = submitting(() => actions.challenge(others[version.value], share.valueAsNumber / 100));
  const controls = [field("Version", version), field("Share in %", share), h("button", {}, "Try it")];
  return h("form.row.ends", { onsubmit }, controls);
}

function sideBySide(traffic, duel) {
  const both = [traffic, traffic.challenger ?? {}];
  const recent = (title, key, format) => [title, ...both.map((own) => format(own[key]))];
  const known = (title, key) => [title, ...both.map((own) => fixed(duel[key][duel.versions.indexOf(own.version)]))];
  const rows = [
    recent("Rows", "rows", whole),
    recent("Mean probability", "mean_probability", percent),
    recent("Labelled positive", "positive_rate", percent),
    recent("Labels that change", "labels_changed", percent),
    recent("Rows that it cannot score", "failed_share", percent),
    ...(duel
      ? [known(`AUC on ${whole(duel.rows)} outcomes`, "auc"), known("Log loss", "log_loss"), known("Brier", "brier")]
      : []),
  ];
  const headings = ["Figure", `Live: version ${both[0].version}`, `Challenger: version ${both[1].version}`];
  return table(
    "Challenger",
    headings.map((heading, at) => [heading, (row) => row[at], at > 0]),
    rows,
  );
}

async function challengerCard(model, traffic, performance) {
  const { versions } = await call("GET", modelPath(model.name, "/versions"));
  const { challenger } = await call("GET", modelPath(model.name, "/release"));
  const actions = releases(model);
  if (!challenger) {
    const about = "Another version can score every row beside the live one. With a share of 0 it answers nobody.";
    return card("Challenger", about, startChallenge(versions, actions));
  }
  const isTheirs = (duel) => [model.version, challenger.version].every((own) => duel.versions.includes(own));
  const duel = (await performance.catch(() => null))?.challenges.find(isTheirs);
  const promote = () => actions.makeLive(versions.find((own) => own.version === challenger.version));
  const buttons = [
    h("button.primary", { onclick: promote }, `Promote version ${challenger.version}`),
    h("button", { onclick: () => actions.endChallenge(challenger) }, "End the challenge"),
  ];
  const part = challenger.share ? `answers ${percent(challenger.share)} of the one-row requests` : "scores in shadow";
  return card(
    "Challenger",
    `Version ${challenger.version} ${part}.`,
    sideBySide(traffic, duel),
    h("div.row", {}, buttons),
  );
}

const PERFORMANCE_COLUMNS = [
  ["Version", (own) => `Version ${own.version}`],
  ["Scored", (own) => whole(own.scored_rows), true],
  ["With an outcome", (own) => whole(own.rows), true],
  ["Unlabelled", (own) => percent(own.unlabelled_share), true],
  ["AUC", (own) => [fixed(own.auc), own.auc_ci && h("small", {}, between(own.auc_ci, fixed))], true],
  ["Log loss", (own) => fixed(own.log_loss), true],
  ["Observed / expected", (own) => fixed(own.calibration?.observed_to_expected), true],
];

function performanceCard({ versions }) {
  const series = versions.filter((own) => own.periods?.length).map((own) => [`Version ${own.version}`, own.periods]);
  const plots =
    series.length > 0 &&
    h(
      "div.pair",
      {},
      ["auc", "observed_to_expected"].map((key) => overTime(series, key)),
    );
  const listed = versions.length
    ? table("Performance", PERFORMANCE_COLUMNS, versions.toReversed())
    : muted("Nothing has been scored yet.");
  return card("Performance", "The scores that were served, against the outcomes that have come in.", plots, listed);
}

const cellText = ([name, value]) => `${named(name)}: ${value ?? "–"}`;
const PREDICTION_COLUMNS = [
  ["When", (own) => when(own.time)],
  ["Version", (own) => String(own.version), true],
  ["Probability", (own) => percent(own.probability), true],
  ["Threshold", (own) => number(own.threshold), true],
  ["Label", (own) => String(own.label)],
  ["Outcome", (own) => String(own.outcome ?? "–")],
  [
    "Row",
    (own) =>
      h(
        "span.long",
        {},
        Object.entries(own.features ?? {})
          .map(cellText)
          .join("; "),
      ),
  ],
];

function lookupCard(name) {
  const [key, found] = [h("input", { required: true }), h("div.stack", { "aria-live": "polite" })];
  const look = async () => {
    const { predictions } = await call("GET", modelPath(name, "/predictions"), { query: { key: key.value } });
    return predictions.length
      ? table("Predictions", PREDICTION_COLUMNS, predictions)
      : muted("No row was scored with this key.");
  };
  const onsubmit = submitting(() => into(found, look, "Looking…"));
  const form = h("form.row.ends", { onsubmit }, field("Key", key), h("button", {}, "Look up"));
  return card("What a key was answered", null, form, found);
}

export async function monitorPage(model) {
  const traffic = await call("GET", modelPath(model.name, "/traffic"));
  const performance = call("GET", modelPath(model.name, "/performance"));
  const withoutJournal = (problem) => {
    if (problem.code !== "no_journal") throw problem;
    return card("Performance", problem.detail);
  };
  const fromJournal = () =>
    performance.then((found) => [performanceCard(found), lookupCard(model.name)], withoutJournal);
  return [
    trafficCard(traffic),
    later(fromJournal, "Reading the journal…"),
    later(() => challengerCard(model, traffic, performance)),
  ];
}
