// From a file to a report.
import { call, list, modelPath } from "./api.js";
import { badge, card, fill, h, muted, named, note, table, warnings, whole } from "./dom.js";
import { dropZone, field, into, option, submitting } from "./forms.js";
import { pageOf } from "./models.js";

const LEFT_OUT = { identifier: "identifier", constant: "constant", date: "date", free_text: "free text" };
// Above this many refitted cells, importance would take longer than people expect of a first try.
const QUICK_IMPORTANCE = 2e7;

export function trainPage(model) {
  const found = h("div.stack");
  const more = h("input", { placeholder: "sheet=2&decimal=comma", onchange: () => file && inspect(file) });
  const extra = () => Object.fromEntries(new URLSearchParams(more.value));
  let file = null;

  function inspect(chosen) {
    file = chosen;
    into(found, async () => settings(await call("POST", "inspect", { body: file, query: extra() }), file, model, extra), "Reading the file…");
  }

  return [
    h("h1", {}, "Train a model"),
    card(null, null, dropZone("Drop a table here, or choose a file", inspect),
      h("details", {}, h("summary", {}, "More options"), field("Any options of /train, as in a query", more))),
    found,
  ];
}

function settings(inspection, file, model, extra) {
  const columns = inspection.columns.map((column) => ({
    ...column,
    use: h("input", { type: "checkbox", checked: !column.reason, "aria-label": `Use ${column.name}` }),
    as: h("select", { "aria-label": `Type of ${column.name}`, disabled: column.type !== "number" }, option(column.type), column.type === "number" && option("category")),
  }));
  const candidates = columns.filter((column) => column.classes);
  const fromFile = file.name.replace(/\..*/, "").toLowerCase().replace(/[^a-z0-9_-]+/g, "-").slice(0, 64);
  const name = h("input", { required: true, pattern: "[a-z0-9_\\-]{1,64}", value: model ?? fromFile });
  const positive = h("select", { required: true });
  const target = h("select", { required: true, onchange: chooseTarget }, option("", "Choose…"), candidates.map((column, at) => option(at, named(column.name))));
  const importance = h("input", { type: "checkbox", checked: inspection.rows * columns.length ** 2 < QUICK_IMPORTANCE });
  const [outcome, start] = [h("div.stack"), h("button.primary", {}, "Train")];

  function chooseTarget() {
    const chosen = candidates[target.value];
    for (const column of columns) column.use.hidden = column === chosen;
    fill(positive, option("", "Choose…"), chosen?.classes.map((label) => option(label)));
    positive.value = String(chosen?.positive ?? "");
  }

  function query() {
    const chosen = candidates[target.value];
    const others = columns.filter((column) => column !== chosen);
    const names = (test) => list(others.filter(test).map((column) => column.name));
    // Only `features` brings back a column that training would leave out.
    const insisted = others.some((column) => column.use.checked && column.reason);
    return {
      target: inspection.has_header || chosen !== columns.at(-1) ? chosen.name : null,
      positive: positive.value,
      features: insisted ? names((column) => column.use.checked) : null,
      ignore: insisted ? null : names((column) => !column.use.checked && !column.reason),
      categorical: names((column) => column.use.checked && column.as.value !== column.type),
      importance: importance.checked,
      ...extra(),
    };
  }

  async function train() {
    start.disabled = true;
    await into(outcome, async () => {
      const job = await call("POST", modelPath(name.value, "/train"), { body: file, query: query(), headers: { Prefer: "respond-async" } });
      return follow(job, outcome);
    }, "Uploading…");
    start.disabled = false;
  }

  const suggested = candidates.findIndex((column) => column.name === inspection.target);
  target.value = suggested < 0 ? "" : suggested;
  chooseTarget();
  return [
    warnings(inspection.warnings),
    !candidates.length && note("bad", "No column can be the outcome", "An outcome has exactly two values, such as yes and no."),
    card("What to predict", null,
      h("form.stack", { onsubmit: submitting(train) },
        h("div.fields", {}, field("Outcome", target), field("Positive class", positive), field("Model name", name, "a-z, 0-9, - and _")),
        h("label.row", {}, importance, "Measure each feature's importance"),
        h("div", {}, start)),
      outcome),
    card("How the columns were understood", `${whole(inspection.rows)} rows and ${whole(columns.length)} columns.`,
      table("Columns", [
        ["Use", (column) => column.use],
        ["Column", (column) => [named(column.name), " ", column.reason && badge(LEFT_OUT[column.reason], "warn"), column.fault && badge("check", "bad")]],
        ["Type", (column) => column.as],
        ["Distinct", (column) => whole(column.distinct), true],
        ["Missing", (column) => whole(column.missing), true],
        ["Examples", (column) => column.examples.join(", ")],
      ], columns),
      columns.filter((column) => column.fault).map((column) => note("bad", `Check ${column.name}`, column.fault))),
  ];
}

async function follow(job, place) {
  const [bar, stage] = [h("progress", { max: 1, "aria-label": "Progress" }), muted()];
  const cancel = h("button", { onclick: () => call("DELETE", `jobs/${job.id}`).catch(() => (cancel.disabled = true)) }, "Cancel");
  fill(place, bar, h("div.row.spread", {}, stage, cancel));
  while (["waiting", "running"].includes(job.status)) {
    [bar.value, stage.textContent] = [job.progress, `${job.stage[0].toUpperCase()}${job.stage.slice(1)}…`];
    await new Promise((resolve) => setTimeout(resolve, 300));
    if (!place.isConnected) return null;
    job = await call("GET", `jobs/${job.id}`);
  }
  if (job.status === "succeeded") location.hash = pageOf(job.model, "report", job.report.live ? null : job.version);
  if (job.error?.code === "held") {
    return note("warn", "Stored, but not live", job.error.detail,
      h("div.row", {}, h("a", { href: pageOf(job.model, "report", job.error.version) }, "See its report"), h("a", { href: pageOf(job.model, "versions") }, "Compare and promote")));
  }
  if (job.error) throw job.error;
  return job.status === "cancelled" && muted("Cancelled; nothing was stored.");
}
