// Scoring one row, or a file.
import { address, call, modelPath, parsed, send } from "./api.js";
import { bars } from "./charts.js";
import {
  between,
  card,
  figures,
  fill,
  h,
  muted,
  named,
  note,
  number,
  outcomeOf,
  percent,
  warnings,
  whole,
} from "./dom.js";
import { driftSections } from "./drift.js";
import { downloadLink, dropZone, field, into, isWorkbook, menu, refresh, submitting } from "./forms.js";
import { qualityFigures } from "./report/sections.js";
import { session } from "./session.js";

const CONTRIBUTIONS = 12;

function median({ edges, shares }) {
  const half = (1 - shares.at(-1)) / 2;
  let below = 0;
  const edge = edges.find((_, at) => (below += shares[at]) >= half) ?? edges.at(-1) ?? 0;
  // A common value has a bin of its own, which begins just below it.
  return Number.isInteger(edge) ? edge : Math.abs(edge) < 1e-300 ? 0 : Number(edge.toPrecision(6));
}

function inputFor({ name, type, levels, reference, nullable }, profile) {
  if (levels)
    return menu([...levels, ...(nullable ? [["", "(missing)"]] : [])], levels.includes(reference) ? reference : null);
  const common = { required: !nullable, placeholder: nullable && "missing" };
  if (type === "date") return h("input", { ...common, value: new Date().toISOString().slice(0, 10) });
  if (type !== "number") return h(type === "text" ? "textarea" : "input", common);
  return h("input", {
    ...common,
    type: "number",
    step: "any",
    value: profile?.numbers[name] ? median(profile.numbers[name]) : 0,
  });
}

// Every call here names the version and threshold on screen. This says so if callers now get others.
async function staleness({ name, version, threshold, isLive }) {
  const live = isLive && (await call("GET", modelPath(name)));
  if (!live || (live.version === version && live.threshold === threshold)) return null;
  const now = `Version ${live.version} is live now, with the threshold ${number(live.threshold)}.`;
  return note(
    "warn",
    "The release has changed",
    `${now} This is still version ${version}.`,
    h("button", { onclick: refresh }, "Show what is live now"),
  );
}

const pinned = ({ version, threshold }) => ({ version, threshold });

const shellWord = (text) => `'${String(text).replaceAll("'", "'\\''")}'`;

function curlLine(url, json) {
  const header = session.token ? ' -H "Authorization: Bearer $TOKEN"' : "";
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

function explanation(model, found) {
  const effects = Object.entries(found.contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = effects.length > CONTRIBUTIONS + 1 ? effects.splice(CONTRIBUTIONS) : [];
  if (rest.length) effects.push([`${rest.length} others`, rest.reduce((sum, [, value]) => sum + value, 0)]);
  const label = model.classes[Number(found.probability > found.threshold)];
  return [
    figures([
      [
        "Probability",
        percent(found.probability),
        found.interval && `95% interval: ${between(found.interval, percent)}`,
      ],
      ["Label", String(label), `at the threshold ${number(found.threshold)}`],
      ...(found.points == null ? [] : [["Points", whole(found.points)]]),
    ]),
    warnings(found.warnings),
    muted(
      `Scored by version ${found.version}. How each feature moves the log-odds from the baseline, ${number(found.baseline)}, `,
      `to this row's ${number(found.log_odds)}.`,
    ),
    bars("Contributions", "Change in log-odds", effects),
    found.terms?.length > 0 &&
      bars(
        "Strongest terms",
        "Change in log-odds",
        found.terms.map((own) => [own.term, own.contribution]),
      ),
  ];
}

function oneRow(model, profile) {
  const inputs = model.features
    .filter((feature) => feature.used)
    .map((feature) => [feature, inputFor(feature, profile)]);
  const cell = (feature, { value }) => (value === "" ? null : feature.type === "number" ? Number(value) : value);
  const result = h("div.stack", { "aria-live": "polite" });

  async function score() {
    const json = {
      features: Object.fromEntries(inputs.map(([feature, input]) => [feature.name, cell(feature, input)])),
    };
    const found = await call("POST", modelPath(model.name, "/explain"), { json, query: pinned(model) });
    const stale = await staleness(model);
    const url = address(modelPath(model.name, "/classify"), model.isLive && !stale ? {} : pinned(model));
    return [stale, explanation(model, found), curlLine(url, json)];
  }

  if (inputs.every(([, input]) => input.validity.valid)) into(result, score);
  const fields = inputs.map(([feature, input]) => field(named(feature.name), input));
  const form = h(
    "form.stack",
    { onsubmit: submitting(() => into(result, score)) },
    h("div.fields", {}, fields),
    h("div", {}, h("button.primary", {}, "Score")),
  );
  return h(
    "div.pair",
    {},
    card("A row", profile && "It starts with each number's median and each category's reference.", form),
    card(`Its chance of ${outcomeOf(model)}`, null, result),
  );
}

function manyRows(model) {
  const [actions, result] = [h("div.row.ends"), h("div.stack")];
  const sheet = h("input", { placeholder: "The first" });
  const query = () => ({ ...pinned(model), sheet: (sheet.isConnected && sheet.value) || null });

  async function score(body) {
    const request = { body, query: { ...query(), keep: "*", on_error: "null" }, headers: { Accept: "text/csv" } };
    const reply = await send("POST", modelPath(model.name, "/classify"), request);
    const link = downloadLink(await reply.blob(), `${body.name.replace(/\..*/, "")}-scores.csv`);
    const about = "Each row has its own columns, then its probability and label, or the reason that it has none.";
    return [
      warnings(parsed(reply.headers.get("Logitd-Warnings") ?? "[]")),
      note(
        "good",
        `The file is scored by version ${model.version}, at the threshold ${number(model.threshold)}.`,
        about,
        link,
      ),
    ];
  }

  async function evaluate(body) {
    const found = await call("POST", modelPath(model.name, "/evaluate"), { body, query: query() });
    return [
      warnings(found.warnings),
      "auc" in found && qualityFigures(found),
      found.drift && driftSections(found.drift, found.rows),
    ];
  }

  function offer(file) {
    const running = (work, waiting) => () =>
      into(result, async () => [await staleness(model), await work(file)], waiting);
    fill(
      actions,
      isWorkbook(file) && field("Sheet", sheet),
      h("button.primary", { onclick: running(score, "Scoring…") }, "Score the file"),
      session.role !== "score" && h("button", { onclick: running(evaluate, "Comparing…") }, "See its drift"),
    );
    into(result, async () => null);
  }

  const about = "Score every row, or see its drift from the training data and, if it has the outcome, the quality.";
  return card("A file", about, dropZone(offer), actions, result);
}

export async function tryPage(model) {
  // The training data's distributions are for the admin alone.
  const { profile } = session.role === "admin" ? await model.report() : {};
  const isVector = model.features.some((feature) => feature.type === "vector");
  return [!isVector && oneRow(model, profile), manyRows(model)];
}
