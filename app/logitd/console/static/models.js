// The list of models, and one model's versions side by side.
import { address, call, modelPath } from "./api.js";
import { badge, card, fixed, h, muted, note, number, table, when, whole } from "./dom.js";
import { ask, into } from "./forms.js";

export const pageOf = (name, tab, version) => `#/models/${name}/${tab}${version ? `?version=${version}` : ""}`;

const welcome = () => card("No models yet", null,
  h("p", {}, "Send a table with a column of two outcomes. The model comes with its report, and is live at once."),
  h("div", {}, h("a.button.primary", { href: "#/train" }, "Train your first model")),
  muted("Or from a terminal:"),
  h("pre", {}, `curl --data-binary @table.csv '${address("train", { target: "outcome" })}'`));

export async function modelsPage() {
  const { models } = await call("GET", "models");
  if (!models.length) return [h("h1", {}, "Models"), welcome()];
  // The list is open to callers, but a model's quality is for those who may read its report.
  const quality = (model) => {
    const cell = h("span", {}, "…");
    const observer = new IntersectionObserver(async ([{ isIntersecting }]) => {
      if (!isIntersecting) return;
      observer.disconnect();
      const found = await call("GET", modelPath(model.name, "/versions")).catch(() => null);
      cell.textContent = fixed(found?.versions.find((version) => version.live)?.auc);
    });
    observer.observe(cell);
    return cell;
  };
  return [
    h("div.row.spread", {}, h("h1", {}, "Models"), h("a.button.primary", { href: "#/train" }, "Train a model")),
    models.filter((model) => model.fault).map((model) => note("bad", `${model.name} has a damaged record`, model.fault)),
    card(null, null, table("Models", [
      ["Model", (model) => h("a", { href: pageOf(model.name, model.version ? "report" : "versions") }, h("strong", {}, model.name))],
      ["Live", (model) => (model.version ? badge(`Version ${model.version}`, "good") : badge("None", "warn"))],
      ["Since", (model) => when(model.live_since)],
      ["Predicts", (model) => (model.version ? `${model.target} = ${model.positive_class}` : "–")],
      ["Features", (model) => whole(model.features?.filter((feature) => feature.used).length), true],
      ["Threshold", (model) => number(model.threshold), true],
      ["AUC", quality, true],
    ], models)),
  ];
}

export const nowLive = ({ version, threshold }) => note("good", `Version ${version} is live, with the threshold ${number(threshold, 6)}.`);

const CHANGES = {
  add: (event) => `Added version ${event.version}${event.live ? " and made it live" : ""}`,
  release: (event) => `Made version ${event.version} live${event.threshold == null ? "" : `, with the threshold ${number(event.threshold)}`}`,
  rollback: (event) => `Rolled back to version ${event.version}${event.threshold == null ? "" : `, with the threshold ${number(event.threshold)}`}`,
  delete: (event) => (event.version ? `Deleted version ${event.version}` : "Deleted every version"),
};

export async function versionsPage({ model }, reload) {
  const { versions, events } = await call("GET", modelPath(model, "/versions"));
  const live = versions.some((version) => version.live) && (await call("GET", modelPath(model, "/release")));
  const outcome = h("div.stack");
  const change = (question, action, ...request) => async () => {
    if (await ask(question, action, muted("Callers get it with their next request."))) into(outcome, async () => reload(nowLive(await call(...request))));
  };
  const promote = ({ version }) => h("button", {
    "aria-label": `Promote version ${version}`,
    onclick: change(`Make version ${version} live?`, "Promote", "PUT", modelPath(model, "/release"), { json: { version } }),
  }, "Promote");
  return [
    outcome,
    card(null, null,
      h("div.row.spread", {},
        h("p", {}, live ? `Version ${live.version} has been live since ${when(live.since)}, with the threshold ${number(live.threshold)}.` : "No version is live."),
        h("button", { disabled: !live.can_roll_back, onclick: change("Go back to the release before?", "Roll back", "POST", modelPath(model, "/rollback")) }, "Roll back")),
      table("Versions", [
        ["Version", (row) => h("a", { href: pageOf(model, "report", row.version) }, `Version ${row.version}`)],
        ["Status", (row) => (row.live ? badge("Live", "good") : promote(row))],
        ["Created", (row) => when(row.created)],
        ["Method", (row) => row.method],
        ["Rows", (row) => whole(row.rows), true],
        ["Coefficients", (row) => whole(row.coefficients), true],
        ["AUC", (row) => fixed(row.auc), true],
        ["Log loss", (row) => fixed(row.log_loss), true],
        ["Threshold", (row) => number(row.threshold), true],
        ["Warnings", (row) => whole(row.warnings), true],
      ], versions.toReversed())),
    card("History", null, table("History", [["When", (event) => when(event.time)], ["Change", (event) => CHANGES[event.kind](event)]], events.toReversed())),
  ];
}
