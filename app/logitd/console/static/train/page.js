// From a file to a report. Text boxes stay as they are; all else is drawn again from the draft after each change.
import { call, modelPath, pageOf } from "../api.js";
import { card, fill, h, muted, named, note, warnings } from "../dom.js";
import { dropZone, field, into, isWorkbook, menu, once, submitting } from "../forms.js";
import { dismiss, dismissEnded, follow, showJobs } from "../jobs.js";
import { columnsCard } from "./columns.js";
import { Draft, entriesOf, spelt } from "./draft.js";
import { settingsCard } from "./settings.js";

// By the address's model, so that a look at another page loses nothing.
const drafts = new Map();
export const forgetDrafts = () => drafts.clear();

const nameFor = (file) =>
  file.name
    .replace(/\..*/, "")
    .toLowerCase()
    .replace(/[^a-z0-9_-]+/g, "-")
    .slice(0, 64);

const CHANGED =
  "The options, or the live version of this name, are not what the page showed. Check them above, and train again.";
const requestOf = ({ name, query, live, file }) =>
  JSON.stringify([name, query, live?.version, live?.threshold, file.name]);

const labelOf = (control) => control.ariaLabel ?? control.labels?.[0]?.textContent;

function keepingFocus(within, redraw) {
  const label = within.contains(document.activeElement) && labelOf(document.activeElement);
  redraw();
  if (label)
    [...within.querySelectorAll("input, select")].find((own) => labelOf(own) === label)?.focus({ preventScroll: true });
}

function requestSummary(draft, editing) {
  const chip = (name, value, remove, title) =>
    h(
      "li",
      {},
      h("code", {}, `${name}=${value}`),
      remove && h("button", { type: "button", "aria-label": `${title} ${name}`, onclick: editing(remove) }, "×"),
    );
  const isOutcome = (name) => ["target", "positive"].includes(name);
  const sent = Object.entries(draft.query)
    .filter(([, value]) => value != null)
    .sort(([a], [b]) => isOutcome(b) - isOutcome(a));
  const { live, unchanged } = draft;
  const fate =
    draft.get("promote") === "false" ? "stays live" : "is live now, and is replaced unless the new one is held";
  return [
    live && muted(`Version ${live.version} of ${live.model} ${fate}.`),
    h(
      "ul.chips",
      { "aria-label": "Options to send" },
      sent.map(([name, value]) => chip(name, value, name !== "target" && (() => draft.forget(name)), "Remove")),
    ),
    unchanged.length > 0 && [
      muted("From the live version's recipe, unless the options above rule one out:"),
      h(
        "ul.chips",
        { "aria-label": "Inherited options" },
        unchanged.map(([name, value]) =>
          chip(name, spelt(value), () => draft.set(name, Array.isArray(value) ? [] : ""), "Clear"),
        ),
      ),
    ],
  ];
}

function sheetField(draft, editing) {
  const sheets = draft.inspection?.sheets ?? [];
  const choose = editing((sheet) => draft.set("sheet", sheet));
  if (sheets.length > 1) return field("Sheet", menu(sheets.toSorted(), sheets[0], choose));
  // A sheet that cannot be read tells nothing of the others.
  const isUnread = !draft.inspection && isWorkbook(draft.file);
  return (
    isUnread &&
    field(
      "Sheet",
      h("input", { value: draft.get("sheet"), onchange: (event) => choose(event.target.value) }),
      "Its name, or its number.",
    )
  );
}

const findings = ({ warnings: notices, columns }) => [
  warnings(notices.filter((own) => own.code !== "first_sheet")),
  columns.filter((column) => column.fault).map((column) => note("bad", `Check ${named(column.name)}`, column.fault)),
];

async function upload(draft) {
  const whileSending = new AbortController();
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: whileSending.signal });
  const request = { body: draft.file, query: draft.query, headers: { Prefer: "respond-async" } };
  try {
    return await call("POST", modelPath(draft.name, "/train"), request);
  } finally {
    whileSending.abort();
    // The file may have arrived though the reply did not.
    showJobs();
  }
}

export async function trainPage(model) {
  const draft = drafts.get(model) ?? new Draft(model ?? "");
  drafts.set(model, draft);
  const [sheet, reading, recipe, controls, summary, outcome] = Array.from({ length: 6 }, () => h("div.stack"));
  let [readWith, isNamed] = [null, Boolean(draft.name)];

  const editing = (change) => (value) => {
    change(value);
    draw();
  };

  function draw() {
    keepingFocus(page, () => {
      fill(sheet, sheetField(draft, editing));
      fill(
        controls,
        draft.inspection && [findings(draft.inspection), settingsCard(draft, editing), columnsCard(draft, editing)],
      );
      fill(summary, draft.inspection && requestSummary(draft, editing));
    });
    form.hidden = !draft.inspection;
    if (document.activeElement !== gaps) gaps.value = spelt(draft.get("missing"));
    if (draft.file && readWith !== JSON.stringify(draft.reading)) read();
  }

  function read() {
    const [body, query] = [draft.file, draft.reading];
    const turn = (readWith = JSON.stringify(query));
    const settle = (inspection) =>
      body === draft.file && turn === readWith && editing(() => draft.inspected(inspection))();
    const failed = (problem) => {
      settle(null);
      throw problem;
    };
    into(
      reading,
      async () => void (await call("POST", "inspect", { body, query }).then(settle, failed)),
      "Reading the file…",
    );
  }

  async function rename(wanted) {
    draft.name = name.value = wanted;
    const { models } = await call("GET", "models");
    const isLive = models.some((own) => own.name === wanted && own.version);
    const live = isLive ? await call("GET", modelPath(wanted, "/report")) : null;
    if (draft.name === wanted && (live || draft.live)) editing(() => (draft.live = live))();
  }

  function choose(file) {
    if (draft.file?.name !== file.name) draft.forget("sheet");
    draft.file = file;
    if (!isNamed) into(recipe, () => rename(nameFor(file)));
    read();
  }

  const applyTyped = editing(() => {
    draft.applyTyped();
    more.value = "";
  });

  async function train() {
    const shown = requestOf(draft);
    applyTyped();
    await rename(draft.name);
    if (requestOf(draft) !== shown) return note("warn", "Nothing was sent yet", CHANGED);
    dismissEnded(draft.name);
    const ended = follow(await upload(draft));
    fill(outcome);
    scrollTo(0, 0);
    const job = await ended;
    // Someone who has gone on to the next model keeps the page.
    if (job.status !== "succeeded" || requestOf(draft) !== shown) return;
    if (drafts.get(model) === draft) drafts.delete(model);
    if (!page.isConnected) return;
    dismiss(job.id);
    location.hash = pageOf(job.model, "report", !job.report.live && job.version);
  }

  const typeName = () => {
    isNamed = true;
    into(recipe, () => rename(name.value));
  };
  const name = h("input", { required: true, pattern: "[a-z0-9_\\-]{1,64}", oninput: typeName });
  const gaps = h("input", {
    placeholder: "unknown, -999",
    onchange: editing(() => draft.set("missing", entriesOf(gaps.value))),
  });
  const more = h("input", {
    placeholder: "l2=auto&terms=spline(age)",
    value: draft.typed,
    oninput: () => (draft.typed = more.value),
  });
  const options = h(
    "form.stack",
    { onsubmit: submitting(applyTyped) },
    field(
      "Options of /train, written as a query",
      more,
      "They join the choices below. A list's entries are added to it.",
    ),
    h("div", {}, h("button", {}, "Add them")),
  );
  const form = h(
    "form.stack",
    { onsubmit: submitting(once(() => into(outcome, train, "Uploading…"))) },
    controls,
    card(
      "What will be sent",
      null,
      h("div.fields", {}, field("Model name", name, "Use a-z, 0-9, - and _.")),
      summary,
      h("div", {}, h("button.primary", {}, "Train")),
      outcome,
    ),
  );
  const page = h(
    "div.stack",
    {},
    h("h1", {}, model ? `Retrain ${model}` : "Train a model"),
    card(
      null,
      null,
      dropZone(choose, draft.file),
      h("div.fields", {}, sheet, field("Words for a gap", gaps)),
      h("details", {}, h("summary", {}, "More options"), options),
    ),
    recipe,
    reading,
    form,
  );
  await into(recipe, () => rename(draft.name));
  draw();
  return page;
}
