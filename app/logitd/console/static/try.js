// Scoring one row, or a file.
import { address, call, modelPath, send, token } from "./api.js";
import { bars } from "./charts.js";
import {
  badge,
  between,
  card,
  figures,
  fill,
  fixed,
  h,
  muted,
  named,
  note,
  number,
  outcomeOf,
  pValue,
  percent,
  table,
  warnings,
  whole,
} from "./dom.js";
import { dropZone, field, into, option, submitting } from "./forms.js";
import { qualityFigures } from "./report/sections.js";

const CONTRIBUTIONS = 12;

function inputFor(feature, profile) {
  if (feature.type === "category") {
    const levels = feature.levels.map((level) => option(level));
    const select = h("select", {}, levels, feature.nullable && option("", "(missing)"));
    if (feature.levels.includes(feature.reference)) select.value = feature.reference;
    return select;
  }
  const edges = profile?.numbers[feature.name]?.edges ?? [];
  const typical = edges[Math.floor(edges.length / 2)] ?? 0;
  const value = Number.isInteger(typical) ? typical : Number(typical.toPrecision(6));
  return h("input", {
    type: "number",
    step: "any",
    required: !feature.nullable,
    placeholder: feature.nullable && "missing",
    value,
  });
}

const shellWord = (text) => `'${String(text).replaceAll("'", "'\\''")}'`;

function curlLine(url, json) {
  const header = token() ? ' -H "Authorization: Bearer $TOKEN"' : "";
  const line = h("pre", { tabindex: 0 }, `curl ${shellWord(url)}${header} -d ${shellWord(JSON.stringify(json))}`);
  const button = h("button", { onclick: copy }, "Copy");

  async function copy() {
    try {
      await navigator.clipboard.writeText(line.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers offer the clipboard only to secure pages.
      getSelection().selectAllChildren(line);
      button.textContent = "Selected";
    }
  }

  return [h("div.row.spread", {}, h("h2", {}, "The same call"), button), line];
}

function explanation(report, found) {
  const effects = Object.entries(found.contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = effects.length > CONTRIBUTIONS + 1 ? effects.splice(CONTRIBUTIONS) : [];
  if (rest.length) effects.push([`${rest.length} others`, rest.reduce((sum, [, value]) => sum + value, 0)]);
  const label = report.classes[Number(found.probability > found.threshold)];
  return [
    figures([
      [
        "Probability",
        percent(found.probability),
        found.interval && `95% interval: ${between(found.interval, percent)}`,
      ],
      ["Label", String(label), `at the threshold ${number(found.threshold)}`],
    ]),
    warnings(found.warnings),
    muted(
      `How each feature moves the log-odds from the baseline, ${number(found.baseline)}, `,
      `to this row's ${number(found.log_odds)}.`,
    ),
    bars("Contributions", "Change in log-odds", effects),
  ];
}

function oneRow(report, query) {
  const inputs = report.features
    .filter((feature) => feature.used)
    .map((feature) => [feature, inputFor(feature, report.profile)]);
  const cell = (feature, { value }) => (value === "" ? null : feature.type === "number" ? Number(value) : value);
  const result = h("div.stack", { "aria-live": "polite" });

  async function score() {
    const json = {
      features: Object.fromEntries(inputs.map(([feature, input]) => [feature.name, cell(feature, input)])),
    };
    const found = await call("POST", modelPath(report.model, "/explain"), { json, query });
    return [explanation(report, found), curlLine(address(modelPath(report.model, "/classify"), query), json)];
  }

  into(result, score);
  const fields = inputs.map(([feature, input]) => field(named(feature.name), input));
  const form = h(
    "form.stack",
    { onsubmit: submitting(() => into(result, score)) },
    h("div.fields.scroll", {}, fields),
    h("div", {}, h("button.primary", {}, "Score")),
  );
  return h(
    "div.pair",
    {},
    card("A row", report.profile && "It starts with typical values.", form),
    card(`Its chance of ${outcomeOf(report)}`, null, result),
  );
}

const DRIFT_TONES = { none: "good", unknown: "warn", moderate: "warn", large: "bad" };
const DRIFT_COLUMNS = [
  ["Feature", (shift) => shift.feature],
  ["Drift", (shift) => badge(shift.level, DRIFT_TONES[shift.level])],
  ["Stability index", (shift) => fixed(shift.psi), true],
  ["p", (shift) => pValue(shift.p_value), true],
];

function driftSections({ score, features, drifted }, rows) {
  const shifts = [{ ...score, feature: "The score" }, ...features.toSorted((a, b) => b.psi - a.psi)];
  const verdict = drifted.length
    ? note("warn", `There is drift in ${drifted.length} of ${features.length} features.`)
    : features.some((shift) => shift.level === "unknown")
      ? note("warn", `These ${whole(rows)} rows are too few to tell whether there is drift.`)
      : note("good", `No feature has drifted in these ${whole(rows)} rows.`);
  return [verdict, table("Drift", DRIFT_COLUMNS, shifts)];
}

function manyRows(report, query) {
  const [actions, result] = [h("div.row"), h("div.stack")];

  async function score(body) {
    const reply = await send("POST", modelPath(report.model, "/classify"), {
      body,
      query,
      headers: { Accept: "text/csv" },
    });
    const download = `${body.name.replace(/\..*/, "")}-scores.csv`;
    const link = h("a", { href: URL.createObjectURL(await reply.blob()), download }, `Download ${download}`);
    return [
      warnings(JSON.parse(reply.headers.get("Logitd-Warnings") ?? "[]")),
      note("good", "The file is scored.", "Each row's probability and label, in the order of the file.", link),
    ];
  }

  async function evaluate(body) {
    const found = await call("POST", modelPath(report.model, "/evaluate"), { body, query });
    return [
      warnings(found.warnings),
      "auc" in found && qualityFigures(found),
      found.drift && driftSections(found.drift, found.rows),
    ];
  }

  function offer(file) {
    fill(
      actions,
      h("button.primary", { onclick: () => into(result, () => score(file), "Scoring…") }, "Score the file"),
      h("button", { onclick: () => into(result, () => evaluate(file), "Comparing…") }, "See its drift"),
    );
    into(result, async () => null);
  }

  const about = "Score every row, or see its drift from the training data and, if it has the outcome, the quality.";
  return card("A file", about, dropZone(offer), actions, result);
}

export function tryPage(report) {
  const query = { version: report.live ? null : report.version };
  return [oneRow(report, query), manyRows(report, query)];
}
