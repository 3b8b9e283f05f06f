// From a file to a report.
import { call, list, modelPath } from "./api.js";
import { badge, capital, card, fill, h, muted, named, note, table, warnings, whole } from "./dom.js";
import { dropZone, field, into, option, submitting } from "./forms.js";
import { pageOf } from "./models.js";

// Above this many refitted cells, importance would take longer than people expect of a first try.
const QUICK_IMPORTANCE = 2e7;

export async function trainPage(model) {
  const live = model && (await call("GET", modelPath(model)));
  const found = h("div.stack");
  const more = h("input", { placeholder: "l2=auto&terms=spline(age)" });
  const extra = () => Object.fromEntries(new URLSearchParams(more.value));
  let file = null;

  async function read() {
    return settings(await call("POST", "inspect", { body: file, query: extra() }), file, live, extra);
  }

  function inspect(chosen) {
    file = chosen;
    if (file) into(found, read, "Reading the file…");
  }

  const options = h(
    "form.stack",
    { onsubmit: submitting(() => inspect(file)) },
    field("Options of /train, written as a query", more, "They override the choices below."),
    h("div", {}, h("button", {}, "Read the file again")),
  );
  return [
    h("h1", {}, model ? `Retrain ${model}` : "Train a model"),
    card(null, null, dropZone(inspect), h("details", {}, h("summary", {}, "More options"), options)),
    found,
  ];
}

function withControls(column) {
  const { name, reason } = column;
  const type = column.fault ? "unclear" : column.type;
  const types = ["number", "unclear"].includes(type) ? [option(type), option("category")] : [option(type)];
  return {
    ...column,
    type,
    use: h("input", {
      type: "checkbox",
      checked: !reason,
      disabled: reason === "constant",
      "aria-label": `Use ${named(name)}`,
    }),
    as: h("select", { "aria-label": `Type of ${named(name)}`, disabled: types.length < 2 }, types),
    remark: h("span"),
  };
}

const COLUMNS = [
  ["Use", (column) => column.use],
  ["Column", (column) => [named(column.name), " ", column.remark]],
  ["Type", (column) => column.as],
  ["Distinct", (column) => whole(column.distinct), true],
  ["Missing", (column) => whole(column.missing), true],
  ["Examples", (column) => column.examples.join(", ")],
];

const leftOutAnyway = ({ reason }) => reason && reason !== "excluded";
const remarkOn = ({ reason, fault }) =>
  fault ? badge("check", "bad") : reason && badge(reason.replace("_", " "), "warn");
const nameFor = (file) =>
  file.name
    .replace(/\..*/, "")
    .toLowerCase()
    .replace(/[^a-z0-9_-]+/g, "-")
    .slice(0, 64);

function settings(inspection, file, live, extra) {
  const columns = inspection.columns.map(withControls);
  const candidates = columns.filter((column) => column.classes);
  const name = h("input", { required: true, pattern: "[a-z0-9_\\-]{1,64}", value: live?.name ?? nameFor(file) });
  const positive = h("select", { required: true });
  const targets = candidates.map((column, at) => option(at, named(column.name)));
  const target = h("select", { required: true, onchange: chooseTarget }, option("", "Choose…"), targets);
  const importance = h("input", {
    type: "checkbox",
    checked: inspection.rows * columns.length ** 2 < QUICK_IMPORTANCE,
  });
  const [outcome, start] = [h("div.stack"), h("button.primary", {}, "Train")];

  function chooseTarget() {
    const chosen = candidates[target.value];
    for (const column of columns) {
      column.use.hidden = column.as.hidden = column === chosen;
      fill(column.remark, column === chosen ? badge("outcome") : remarkOn(column));
    }
    const classes = chosen?.classes ?? [];
    fill(
      positive,
      option("", "Choose…"),
      classes.map((label) => option(label)),
    );
    positive.value = [String(live?.positive_class), chosen?.positive].find((label) => classes.includes(label)) ?? "";
  }

  function query() {
    const chosen = candidates[target.value];
    const others = columns.filter((column) => column !== chosen);
    const names = (test) => list(others.filter(test).map((column) => column.name));
    // Only `features` brings back a column that training would leave out.
    const insisted = others.some((column) => column.use.checked && leftOutAnyway(column));
    return {
      target: inspection.has_header || chosen !== columns.at(-1) ? chosen.name : null,
      positive: positive.value,
      features: insisted ? names((column) => column.use.checked) : null,
      ignore: insisted ? null : names((column) => !column.use.checked && !leftOutAnyway(column)),
      categorical: names((column) => column.use.checked && column.as.value !== column.type),
      importance: importance.checked,
      ...extra(),
    };
  }

  async function upload() {
    const request = { body: file, query: query(), headers: { Prefer: "respond-async" } };
    return follow(await call("POST", modelPath(name.value, "/train"), request), outcome);
  }

  async function train() {
    // A button that was truly disabled would lose the keyboard's focus.
    if (start.ariaDisabled) return;
    start.ariaDisabled = "true";
    await into(outcome, upload, "Uploading…");
    start.ariaDisabled = null;
  }

  const places = [live?.target, inspection.target].map((wanted) =>
    candidates.findIndex((column) => column.name === wanted),
  );
  target.value = places.find((at) => at >= 0) ?? "";
  chooseTarget();
  const hint = "Use a-z, 0-9, - and _. A name in use gets a new version.";
  const form = h(
    "form.stack",
    { onsubmit: submitting(train) },
    h("div.fields", {}, field("Outcome", target), field("Positive class", positive), field("Model name", name, hint)),
    h("label.check", {}, importance, "Measure each feature's importance"),
    h("div", {}, start),
  );
  const size = `${whole(inspection.rows)} rows and ${whole(columns.length)} columns`;
  const about = inspection.has_header ? `${size}.` : `${size}. The file has no header, so the columns are numbered.`;
  return [
    warnings(inspection.warnings),
    columns.filter((column) => column.fault).map((column) => note("bad", `Check ${named(column.name)}`, column.fault)),
    candidates.length
      ? card("What to predict", null, form, outcome)
      : note("bad", "No column can be the outcome", "An outcome has exactly two values, such as yes and no."),
    card("How the columns were understood", about, table("Columns", COLUMNS, columns)),
  ];
}

function held({ model, error }) {
  const links = [
    h("a", { href: pageOf(model, "report", error.version) }, "See its report"),
    h("a", { href: pageOf(model, "versions") }, "Compare and promote"),
  ];
  return note("warn", "Stored, but not live", error.detail, h("div.row", {}, links));
}

async function follow(job, place) {
  const [bar, stage] = [h("progress", { max: 1, "aria-label": "Progress" }), muted()];
  const onclick = () => call("DELETE", `jobs/${job.id}`).catch(() => (cancel.disabled = true));
  const cancel = h("button", { onclick }, "Cancel");
  fill(place, bar, h("div.row.spread", {}, stage, cancel));
  while (["waiting", "running"].includes(job.status)) {
    bar.value = job.progress;
    stage.textContent = `${capital(job.stage)}…`;
    await new Promise((resolve) => setTimeout(resolve, 300));
    if (!place.isConnected) return null;
    job = await call("GET", `jobs/${job.id}`);
  }
  if (job.status === "succeeded") location.hash = pageOf(job.model, "report", job.report.live ? null : job.version);
  if (job.error?.code === "held") return held(job);
  if (job.error) throw job.error;
  return job.status === "cancelled" && muted("Cancelled; nothing was stored.");
}
