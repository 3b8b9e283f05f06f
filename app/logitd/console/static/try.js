// Scoring one row, or a file.
import { address, call, modelPath, send, token } from "./api.js";
import { bars } from "./charts.js";
import { badge, between, card, figures, fixed, h, muted, named, note, number, pValue, percent, table, warnings, whole } from "./dom.js";
import { dropZone, field, into, option, submitting } from "./forms.js";
import { qualityFigures } from "./report.js";

const shellWord = (text) => `'${String(text).replaceAll("'", "'\\''")}'`;

function inputFor(feature, profile) {
  if (feature.type === "category") {
    const select = h("select", {}, feature.levels.map((level) => option(level)), feature.nullable && option("", "(missing)"));
    select.value = feature.levels.includes(feature.reference) ? feature.reference : "";
    return select;
  }
  const edges = profile?.numbers[feature.name]?.edges ?? [];
  const typical = edges[Math.floor(edges.length / 2)] ?? 0;
  return h("input", { type: "number", step: "any", required: !feature.nullable, placeholder: feature.nullable && "missing", value: Number.isInteger(typical) ? typical : Number(typical.toPrecision(6)) });
}

function explanation(found, curl) {
  const effects = Object.entries(found.contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = effects.splice(12);
  if (rest.length) effects.push([`${rest.length} others`, rest.reduce((sum, [, value]) => sum + value, 0)]);
  const copy = h("button", {
    // Browsers offer the clipboard only to secure pages; elsewhere the line is selected instead.
    onclick: () => navigator.clipboard?.writeText(curl).then(() => (copy.textContent = "Copied")) ?? getSelection().selectAllChildren(line),
  }, "Copy");
  const line = h("pre", { tabindex: 0 }, curl);
  return [
    warnings(found.warnings),
    muted(`How each feature moves this row from the average log-odds, ${number(found.baseline)}, to its own, ${number(found.log_odds)}.`),
    bars("Contributions", "Change in log-odds", effects),
    h("div.row.spread", {}, h("h2", {}, "The same call"), copy),
    line,
  ];
}

function oneRow(report, query) {
  const inputs = report.features.filter((feature) => feature.used).map((feature) => [feature, inputFor(feature, report.profile)]);
  const result = h("div.stack", { "aria-live": "polite" });
  const score = () => into(result, async () => {
    const cell = (feature, { value }) => (value === "" ? null : feature.type === "number" ? Number(value) : value);
    const json = { features: Object.fromEntries(inputs.map(([feature, input]) => [feature.name, cell(feature, input)])) };
    const found = await call("POST", modelPath(report.model, "/explain"), { json, query });
    const header = token() ? ' -H "Authorization: Bearer $TOKEN"' : "";
    const curl = `curl ${shellWord(address(modelPath(report.model, "/classify"), query))}${header} -d ${shellWord(JSON.stringify(json))}`;
    return [
      figures([
        [`Probability of ${found.positive_class}`, percent(found.probability), found.interval && `95%: ${between(found.interval, percent)}`],
        ["Label", String(report.classes[Number(found.probability > found.threshold)]), `threshold ${number(found.threshold)}`],
      ]),
      explanation(found, curl),
    ];
  });
  score();
  return h("div.pair", {},
    card("A row", "It starts with typical values.",
      h("form.stack", { onsubmit: submitting(score) },
        h("div.fields.scroll", {}, inputs.map(([feature, input]) => field(named(feature.name), input))),
        h("div", {}, h("button.primary", {}, "Score")))),
    card("Its score", null, result));
}

function evaluation(found) {
  const { drift } = found;
  const shifts = drift && [{ ...drift.score, feature: "The score" }, ...drift.features.toSorted((a, b) => b.psi - a.psi)];
  const tones = { none: "good", moderate: "warn", large: "bad" };
  return [
    warnings(found.warnings),
    "auc" in found && qualityFigures(found),
    drift && [
      drift.drifted.length ? note("warn", `${drift.drifted.length} of ${drift.features.length} features have drifted.`) : note("good", `No feature has drifted in these ${whole(found.rows)} rows.`),
      table("Drift", [
        ["Feature", (shift) => shift.feature],
        ["Drift", (shift) => badge(shift.level, tones[shift.level])],
        ["Stability index", (shift) => fixed(shift.psi), true],
        ["p", (shift) => pValue(shift.p_value), true],
      ], shifts),
    ],
  ];
}

function manyRows(report, query) {
  const [actions, result] = [h("div.row", { hidden: true }), h("div.stack")];
  let body = null;
  const score = () => into(result, async () => {
    const reply = await send("POST", modelPath(report.model, "/classify"), { body, query, headers: { Accept: "text/csv" } });
    const download = `${body.name.replace(/\..*/, "")}-scores.csv`;
    return [
      warnings(JSON.parse(reply.headers.get("Logitd-Warnings") ?? "[]")),
      note("good", "The file is scored.", "Each row's probability and label, in the order of the file.",
        h("a", { href: URL.createObjectURL(await reply.blob()), download }, `Download ${download}`)),
    ];
  }, "Scoring…");
  const evaluate = () => into(result, async () => evaluation(await call("POST", modelPath(report.model, "/evaluate"), { body, query })), "Comparing…");
  actions.append(h("button.primary", { onclick: score }, "Score the file"), h("button", { onclick: evaluate }, "See its drift"));
  const chosen = (file) => {
    [body, actions.hidden] = [file, false];
    result.replaceChildren();
  };
  return card("A file", "Score every row, or see how far the rows are from the training data, and the quality if they have the outcome.",
    dropZone("Drop a table here, or choose a file", chosen), actions, result);
}

export function tryPage(report) {
  const query = { version: report.live ? null : report.version };
  return [oneRow(report, query), manyRows(report, query)];
}
