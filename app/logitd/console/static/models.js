// The list of models, and one model's versions side by side.
import { address, call, modelPath } from "./api.js";
import { badge, card, fixed, h, muted, note, number, outcomeOf, table, when, whole } from "./dom.js";
import { ask, into } from "./forms.js";

export const pageOf = (name, tab, version) => `#/models/${name}/${tab}${version ? `?version=${version}` : ""}`;

const welcome = () =>
  card(
    "No models yet",
    null,
    h("p", {}, "Send a table with a column of two outcomes. The model comes with its report, and is live at once."),
    h("div", {}, h("a.button.primary", { href: "#/train" }, "Train your first model")),
    muted("Or from a terminal:"),
    h("pre", {}, `curl --data-binary @table.csv '${address("train", { target: "outcome" })}'`),
  );

// The list is open to callers, but quality is for the admin. So it comes afterwards, until the first refusal.
async function fillInQuality(models) {
  for (const { name, auc } of models.filter((model) => model.version)) {
    const found = await call("GET", modelPath(name, "/versions")).catch((problem) => problem);
    if (!auc.isConnected || [401, 403].includes(found.status)) return;
    auc.textContent = fixed(found.versions?.find((version) => version.live)?.auc);
  }
}

const MODEL_COLUMNS = [
  [
    "Model",
    ({ name, version }) => h("a", { href: pageOf(name, version ? "report" : "versions") }, h("strong", {}, name)),
  ],
  ["Live", (model) => (model.version ? badge(`Version ${model.version}`, "good") : badge("None", "warn"))],
  ["AUC", (model) => model.auc],
  ["Since", (model) => when(model.live_since)],
  ["Predicts", (model) => (model.version ? outcomeOf(model) : "–")],
  ["Features", (model) => whole(model.features?.filter((feature) => feature.used).length), true],
  ["Threshold", (model) => number(model.threshold), true],
];

export async function modelsPage() {
  const models = (await call("GET", "models")).models.map((model) => ({ ...model, auc: h("span", {}, "–") }));
  if (!models.length) return [h("h1", {}, "Models"), welcome()];
  fillInQuality(models);
  return [
    h("div.row.spread", {}, h("h1", {}, "Models"), h("a.button.primary", { href: "#/train" }, "Train a model")),
    models
      .filter((model) => model.fault)
      .map((model) => note("bad", `${model.name} has a damaged record`, model.fault)),
    card(null, null, table("Models", MODEL_COLUMNS, models)),
  ];
}

const withThreshold = ({ threshold }) => (threshold == null ? "" : `, with the threshold ${number(threshold, 6)}`);
export const nowLive = (release) => note("good", `Version ${release.version} is live${withThreshold(release)}.`);

const CHANGES = {
  add: (event) => `Added version ${event.version}${event.live ? " and made it live" : ""}`,
  release: (event) => `Made version ${event.version} live${withThreshold(event)}`,
  rollback: (event) => `Rolled back to version ${event.version}${withThreshold(event)}`,
  delete: (event) => (event.version ? `Deleted version ${event.version}` : "Deleted every version"),
};

const HISTORY_COLUMNS = [
  ["Change", (event) => h("span.wraps", {}, CHANGES[event.kind](event))],
  ["When", (event) => h("span.wraps", {}, when(event.time))],
];

export async function versionsPage({ model }, reload) {
  const { versions, events } = await call("GET", modelPath(model, "/versions"));
  const live = versions.some((version) => version.live) ? await call("GET", modelPath(model, "/release")) : null;
  const outcome = h("div.stack");
  const confirming =
    (question, action, ...request) =>
    async () => {
      if (!(await ask(question, action, muted("Callers get it with their next request.")))) return;
      into(outcome, async () => reload(nowLive(await call(...request))));
    };
  const promote = ({ version }) => {
    const request = ["PUT", modelPath(model, "/release"), { json: { version } }];
    const onclick = confirming(`Make version ${version} live?`, "Promote", ...request);
    return h("button", { "aria-label": `Promote version ${version}`, onclick }, "Promote");
  };
  const rollBack = confirming("Go back to the release before?", "Roll back", "POST", modelPath(model, "/rollback"));
  const status = live
    ? `Version ${live.version} has been live since ${when(live.since)}${withThreshold(live)}.`
    : "No version is live.";
  const columns = [
    ["Version", (row) => h("a", { href: pageOf(model, "report", row.version) }, `Version ${row.version}`)],
    ["Status", (row) => (row.live ? badge("Live", "good") : promote(row))],
    ["AUC", (row) => fixed(row.auc), true],
    ["Log loss", (row) => fixed(row.log_loss), true],
    ["Threshold", (row) => number(row.threshold), true],
    ["Rows", (row) => whole(row.rows), true],
    ["Coefficients", (row) => whole(row.coefficients), true],
    ["Warnings", (row) => whole(row.warnings), true],
    ["Method", (row) => row.method],
    ["Created", (row) => when(row.created)],
  ];
  const heading = h(
    "div.row.spread",
    {},
    h("p", {}, status),
    h("button", { disabled: !live?.can_roll_back, onclick: rollBack }, "Roll back"),
  );
  return [
    outcome,
    card(null, null, heading, table("Versions", columns, versions.toReversed())),
    card("History", null, table("History", HISTORY_COLUMNS, events.toReversed())),
  ];
}
