// What to predict, with what kind of model, and how to validate it.
import { card, h, muted, named, note } from "../dom.js";
import { field, menu, tickBox } from "../forms.js";

// A column with a few values is offered too, so that a stray third one can be found.
const FEW_VALUES = 6;
const KINDS = [
  ["plain", "Plain", "A straight line for each number, as R's glm fits it."],
  ["auto", "Best accuracy", "Learns each number's curve, and the pairs that help."],
  ["scorecard", "Scorecard", "Bins every feature, and gives whole points."],
];
const DATE_ORDERS = [
  ["", "As the column shows"],
  ["true", "Day first"],
  ["false", "Month first"],
];

function kindOf(draft) {
  const isScorecard = draft.get("scorecard") === "true" || (draft.get("points") && !draft.get("scorecard"));
  return isScorecard ? "scorecard" : draft.has("terms", "auto") ? "auto" : "plain";
}

function setKind(draft, kind) {
  draft.toggle("terms", "auto", kind === "auto");
  draft.forget("scorecard");
  if ((kindOf(draft) === "scorecard") !== (kind === "scorecard")) draft.set("scorecard", String(kind === "scorecard"));
}

function kinds(draft, editing) {
  const choice = ([kind, title, about]) => {
    const onchange = editing(() => setKind(draft, kind));
    const input = h("input", {
      type: "radio",
      name: "kind",
      "aria-label": title,
      checked: kind === kindOf(draft),
      onchange,
    });
    return h("label.choice", {}, h("span.check", {}, input, h("strong", {}, title)), muted(about));
  };
  return h("div.fields.wide", { role: "radiogroup", "aria-label": "Kind of model" }, KINDS.map(choice));
}

function outcomeFields(draft, editing) {
  const { outcome } = draft;
  const offered = draft.columns.filter(
    (own) => own.classes || own === outcome || (own.distinct > 2 && own.distinct <= FEW_VALUES),
  );
  const title = ({ name, classes, distinct }) => (classes ? named(name) : `${named(name)} (${distinct} values)`);
  const choose = editing((at) => {
    draft.forget("positive");
    if (at) draft.set("target", offered[at].name);
  });
  const targets = menu(
    [["", "Choose…"], ...offered.map((own, at) => [at, title(own)])],
    outcome ? offered.indexOf(outcome) : "",
    choose,
    { required: true },
  );
  const labels = outcome?.classes ?? [];
  const positive = menu(
    [["", "Choose…"], ...labels],
    draft.positive ?? "",
    editing((label) => draft.set("positive", label)),
    { required: labels.length > 0 },
  );
  return [field("Outcome", targets), field("Positive class", positive)];
}

function whyNoOutcome(draft) {
  const { outcome, columns } = draft;
  const rule = "An outcome has exactly two values, such as yes and no.";
  if (!outcome) return !columns.some((own) => own.classes) && note("warn", "No column has two values", rule);
  if (outcome.classes || draft.get("trials") || draft.get("weights")) return null;
  const values = outcome.examples.join(", ") + (outcome.distinct > outcome.examples.length ? ", …" : "");
  const advice =
    "If a value means that the outcome is unknown, type it under Words for a gap. If it is a typo, correct the file.";
  return note("bad", `${named(outcome.name)} has ${outcome.distinct} values: ${values}`, `${rule} ${advice}`);
}

function timeFields(draft, editing) {
  const offered = draft.columns.filter((own) => own !== draft.outcome && own.type !== "category");
  const names = new Set([...offered.map((own) => own.name), draft.get("time")].filter(Boolean));
  const control = (option, choices) =>
    menu(
      choices,
      draft.get(option),
      editing((value) => draft.set(option, value)),
    );
  return [
    field("Time", control("time", [["", "None"], ...names]), "With it, validation never trains on the future."),
    Boolean(draft.get("time") || draft.get("dates").length) && field("Date order", control("day_first", DATE_ORDERS)),
  ];
}

export function settingsCard(draft, editing) {
  const switchFor = (option, title, on = "true") =>
    h(
      "label.check",
      {},
      tickBox(
        draft.get(option) === on,
        editing((isOn) => draft.set(option, isOn ? on : "")),
      ),
      title,
    );
  return card(
    "The model",
    null,
    h("div.fields", {}, outcomeFields(draft, editing), timeFields(draft, editing)),
    whyNoOutcome(draft),
    kinds(draft, editing),
    switchFor("importance", "Measure each feature's importance, by refitting without it"),
    switchFor("promote", "Only store it, and leave what is live alone", "false"),
    draft.live && switchFor("fresh", "Start afresh, without the live version's recipe"),
  );
}
