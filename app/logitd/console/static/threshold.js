// Choosing a threshold on the held-out rows.
import { chart, titled, upright } from "./charts.js";
import { classSizes, decisionsAt, SHARE_AXIS } from "./report/curves.js";
import { card, figures, fill, h, muted, note, number, percent, whole } from "./dom.js";
import { field, submitting } from "./forms.js";
import { releases } from "./releases.js";
import { HELD_OUT } from "./report/sections.js";

const HUNDREDTHS = Array.from({ length: 101 }, (_, at) => at / 100);
const RARE = 0.05;
const FEWEST_CAUGHT = 10;

function roundedUp(value) {
  const rounded = Number(value.toPrecision(4));
  return rounded >= value ? rounded : Number((rounded + 10 ** (Math.floor(Math.log10(value)) - 3)).toPrecision(4));
}

// Where the slider stops. With a rare class nearly all scores lie within a hundredth or two, so it follows the scores.
function stopsOf(validation) {
  if (validation.scheme === "none") return HUNDREDTHS;
  const { rate } = classSizes(validation);
  if (RARE <= rate && rate <= 1 - RARE) return HUNDREDTHS;
  const { threshold, true_positive_rate: recall, false_positive_rate: alarms } = validation.roc;
  const changes = threshold.filter((_, at) => recall[at] !== recall[at + 1] || alarms[at] !== alarms[at + 1]);
  return [...new Set(changes.map(roundedUp))].reverse();
}

const placeOf = (stops, threshold) => stops.findLastIndex((stop, at) => at === 0 || stop <= threshold);

// As the policies of training choose: the fewest false alarms at a recall, or the most caught at a precision.
function thresholdFor(validation, measure, goal) {
  const fewest = measure === "precision" ? Math.min(FEWEST_CAUGHT, classSizes(validation).events / 2) : 0;
  const measured = validation.roc.threshold.map((threshold) => decisionsAt(validation, threshold));
  const enough = measured.filter((found) => found[measure] >= goal - 1e-12 && found.caught >= fewest);
  return enough.find((found) => measure === "recall" || found.caught === enough.at(-1).caught)?.threshold;
}

function matrix([negative, positive], { caught, alarms, missed, cleared }) {
  const cell = (tone, count, name) => h(`td.${tone}`, {}, whole(count), h("small", {}, name));
  const heading = (label) => h("th", { scope: "col" }, `Labelled ${label}`);
  const row = (label, ...cells) => h("tr", {}, h("th", { scope: "row" }, `Truly ${label}`), cells);
  return h(
    "table.confusion",
    { "aria-label": "Confusion matrix" },
    h("tr", {}, h("th"), heading(positive), heading(negative)),
    row(positive, cell("good", caught, "caught"), cell("bad", missed, "missed")),
    row(negative, cell("bad", alarms, "false alarms"), cell("good", cleared, "cleared")),
  );
}

const rates = (decisions) =>
  figures([
    ["Precision", percent(decisions.precision), "of the flagged are events"],
    ["Recall", percent(decisions.recall), "of the events are caught"],
    ["Accuracy", percent(decisions.accuracy)],
    ["F1", percent(decisions.f1)],
    ["Flagged", percent(decisions.flagged), "of all rows"],
  ]);

// Its axis is the slider's.
function tradeOff(validation, stops, slider) {
  const decisions = stops.map((stop) => decisionsAt(validation, stop));
  const traces = ["Precision", "Recall"].map((name) => ({
    name,
    y: decisions.map((found) => found[name.toLowerCase()]),
    customdata: stops,
    hovertemplate: "%{y:.1%} at %{customdata}",
    mode: "lines",
    line: { width: 2.5 },
  }));
  const tickvals = [0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * (stops.length - 1)));
  const ticktext = tickvals.map((at) => number(stops[at]));
  return chart("Precision and recall by threshold", () => [
    traces,
    {
      xaxis: titled("Threshold", { tickvals, ticktext, range: [0, stops.length - 1] }),
      yaxis: SHARE_AXIS,
      margin: { l: 8, r: 28, t: 8, b: 8 },
      shapes: [upright(slider.valueAsNumber)],
      showlegend: true,
      legend: { orientation: "h", y: 1.12 },
    },
  ]);
}

export async function thresholdPage(model) {
  const report = await model.report();
  const { validation, version } = report;
  const validated = validation.scheme !== "none";
  const stops = stopsOf(validation);
  const [shares, counts, outcome] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const slider = h("input", { type: "range", max: stops.length - 1, "aria-label": "Threshold slider", oninput: slide });
  const exact = h("input", {
    type: "number",
    min: 0,
    max: 1,
    step: "any",
    required: true,
    value: report.threshold,
    oninput: () => update(),
  });
  const goals = ["recall", "precision"].map((measure) => {
    const input = h("input", { type: "number", min: 0, max: 100, step: "any", oninput: () => aim(measure, input) });
    return input;
  });
  const plot = validated && tradeOff(validation, stops, slider);

  function slide() {
    exact.value = stops[slider.value];
    update();
  }

  function aim(measure, input) {
    if (!input.value || !input.validity.valid) return fill(outcome);
    const threshold = thresholdFor(validation, measure, input.valueAsNumber / 100);
    if (threshold != null) exact.value = threshold;
    update(input);
    if (threshold == null)
      fill(outcome, note("warn", `No threshold reaches a ${measure} of ${input.value}% on enough rows.`));
  }

  function update(goal) {
    for (const other of goals) if (other !== goal) other.value = "";
    fill(outcome);
    if (!exact.validity.valid) return;
    const threshold = exact.valueAsNumber;
    slider.value = placeOf(stops, threshold);
    slider.ariaValueText = exact.value;
    if (!validated) return;
    const found = decisionsAt(validation, threshold);
    const elsewhere = found.threshold < 0.999 * threshold;
    const caveat = `These figures were measured at ${number(found.threshold, 4)}.`;
    fill(shares, rates(found));
    fill(counts, matrix(report.classes, found), elsewhere && muted(caveat));
    plot.redraw();
  }

  const release = () => releases(model).makeLive({ version, threshold: exact.valueAsNumber }, "Make it live");

  update();
  const about = [
    `A row is labelled ${report.positive_class} when its probability is above the threshold, `,
    `now ${number(report.threshold, 4)}. `,
    validated
      ? `The figures are measured ${HELD_OUT[validation.scheme]}.`
      : "This version was not validated, so there are no figures to go by.",
  ];
  const button = h("button.primary", {}, report.live ? "Make it live" : `Make it live with version ${version}`);
  const controls = h(
    "div.row.ends",
    {},
    field("Threshold", exact),
    validated && [field("Target recall in %", goals[0]), field("Target precision in %", goals[1])],
    button,
  );
  const form = h("form.stack", { onsubmit: submitting(release) }, slider, controls);
  return [
    card("Choose the threshold", about, form, outcome, shares),
    validated && h("div.pair", {}, card("Decisions", null, counts), card("The trade-off", null, plot)),
  ];
}
