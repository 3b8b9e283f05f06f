// The list of models.
import { address, call, modelPath, pageOf } from "./api.js";
import { badge, card, fixed, h, muted, note, number, outcomeOf, table, when, whole } from "./dom.js";
import { session } from "./session.js";

const welcome = () =>
  card(
    "No models yet",
    null,
    h("p", {}, "Send a table with a column of two outcomes. The model comes with its report, and is live at once."),
    h("div", {}, h("a.button.primary", { href: "#/train" }, "Train your first model")),
    muted("Or from a terminal:"),
    h(
      "pre",
      {},
      `curl -H "Authorization: Bearer $TOKEN" --data-binary @table.csv '${address("train", { target: "outcome" })}'`,
    ),
  );

// The list is open to callers, but quality is for the admin, so it comes afterwards.
async function fillInQuality(models) {
  for (const { name, auc } of models.filter((model) => model.version)) {
    const found = await call("GET", modelPath(name, "/versions"), { unprompted: true }).catch(() => null);
    auc.textContent = fixed(found?.versions.find((version) => version.live)?.auc);
  }
}

const firstTab = ({ version }) => (!version ? "versions" : session.role === "score" ? "try" : "report");

const MODEL_COLUMNS = [
  ["Model", (model) => h("a", { href: pageOf(model.name, firstTab(model)) }, h("strong", {}, model.name))],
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
  if (session.role === "admin") fillInQuality(models);
  return [
    h("div.row.spread", {}, h("h1", {}, "Models"), h("a.button.primary", { href: "#/train" }, "Train a model")),
    models
      .filter((model) => model.fault)
      .map((model) => note("bad", `${model.name} has a damaged record`, model.fault)),
    card(null, null, table("Models", MODEL_COLUMNS, models)),
  ];
}
