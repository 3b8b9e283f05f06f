// Choosing a threshold on the held-out rows.
import { call, modelPath } from "./api.js";
import { chart, titled, upright } from "./charts.js";
import { SHARE_AXIS } from "./curves.js";
import { card, figures, fill, h, muted, number, percent, whole } from "./dom.js";
import { field, into, submitting } from "./forms.js";
import { nowLive } from "./models.js";
import { HELD_OUT } from "./report.js";

// The report has exact counts at every hundredth, and at a few hundred thresholds between.
function decisionsAt({ roc, confusion }, threshold) {
  const distances = roc.threshold.map((own) => Math.abs(own - threshold));
  const at = distances.indexOf(Math.min(...distances));
  const events = confusion.true_positive + confusion.false_negative;
  const others = confusion.false_positive + confusion.true_negative;
  const [caught, alarms] = [roc.true_positive_rate[at] * events, roc.false_positive_rate[at] * others];
  return { measured: roc.threshold[at], caught, alarms, missed: events - caught, cleared: others - alarms };
}

function matrix([negative, positive], { caught, alarms, missed, cleared }) {
  const cell = (tone, count, name) => h(`td.${tone}`, {}, whole(count), h("small", {}, name));
  return h("table.confusion", { "aria-label": "Confusion matrix" },
    h("tr", {}, h("th"), [positive, negative].map((label) => h("th", { scope: "col" }, `Labelled ${label}`))),
    h("tr", {}, h("th", { scope: "row" }, `Truly ${positive}`), cell("good", caught, "caught"), cell("bad", missed, "missed")),
    h("tr", {}, h("th", { scope: "row" }, `Truly ${negative}`), cell("bad", alarms, "false alarms"), cell("good", cleared, "cleared")));
}

export function thresholdPage(report, reload) {
  const { validation, model, version } = report;
  const validated = validation.scheme !== "none";
  const [rates, counts, outcome] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.01, "aria-label": "Threshold slider", oninput: () => ((exact.value = slider.value), update()) });
  const exact = h("input", { type: "number", min: 0, max: 1, step: "any", required: true, value: report.threshold, oninput: () => update() });
  const tradeOff = validated && chart("Precision and recall by threshold", () => [
    ["Precision", "Recall"].map((name) => ({ name, x: validation.roc.threshold, y: validation.precision_recall[name.toLowerCase()], mode: "lines", line: { width: 2.5 } })),
    { xaxis: titled("Threshold", { range: [0, 1], hoverformat: ".3f" }), yaxis: SHARE_AXIS, shapes: [upright(Number(exact.value))], hovermode: "x", showlegend: true, legend: { orientation: "h", y: 1.12 } },
  ]);

  function update() {
    if (!exact.validity.valid) return;
    slider.value = exact.value;
    if (!validated) return;
    const found = decisionsAt(validation, exact.valueAsNumber);
    const { caught, alarms, missed, cleared } = found;
    const share = (part, rest) => percent(part + rest ? part / (part + rest) : null);
    fill(rates, figures([
      ["Precision", share(caught, alarms), "of those flagged are right"],
      ["Recall", share(caught, missed), "of the events are caught"],
      ["Accuracy", share(caught + cleared, alarms + missed)],
      ["F1", share(2 * caught, alarms + missed)],
      ["Flagged", share(caught + alarms, missed + cleared), "of all rows"],
    ]));
    fill(counts, matrix(report.classes, found), found.measured !== exact.valueAsNumber && muted(`At ${number(found.measured, 4)}, the nearest threshold that was measured.`));
    tradeOff.redraw();
  }

  const release = () => into(outcome, async () =>
    reload(nowLive(await call("PUT", modelPath(model, "/release"), { json: { version, threshold: exact.valueAsNumber } }))));
  update();
  return [
    card("Choose the threshold",
      `A row is labelled ${report.positive_class} when its probability is above it. It is ${number(report.threshold, 4)} now. ${validated ? `The figures are measured ${HELD_OUT[validation.scheme]}.` : "This version was not validated, so there are no figures to go by."}`,
      h("form.stack", { onsubmit: submitting(release) }, slider,
        h("div.row.spread", {}, field("Threshold", exact), h("button.primary", {}, report.live ? "Make it live" : `Make it live with version ${version}`))),
      outcome, rates),
    validated && h("div.pair", {}, card("Decisions", null, counts), card("The trade-off", null, tradeOff)),
  ];
}
