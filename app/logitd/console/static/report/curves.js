// The report's curves, all on held-out rows.
import { chart, guide, titled } from "../charts.js";
import { between, card, fixed, h, number } from "../dom.js";

export const SHARE_AXIS = { range: [-0.02, 1.02], tickformat: ".0%" };

const sharesUpTo = (top) => ({ range: [-0.02 * top, 1.02 * top], tickformat: top < 0.1 ? ".1%" : ".0%" });
const ceiling = (shares) => Math.min(1.1 * Math.max(...shares), 1);

export function classSizes({ confusion }) {
  const events = confusion.true_positive + confusion.false_negative;
  const others = confusion.false_positive + confusion.true_negative;
  return { events, others, rate: events / (events + others) };
}

// `confusion` will not do: under a policy, each fold has a threshold of its own there.
// The ROC curve has exact counts at the report's threshold, at every hundredth, and at a few hundred scores between.
// A label needs a score above the threshold, so the measured threshold next below is the one that agrees on ties.
export function decisionsAt(validation, threshold) {
  const { roc } = validation;
  const { events, others } = classSizes(validation);
  const at = roc.threshold.findIndex((measured) => measured <= threshold);
  const caught = roc.true_positive_rate[at] * events;
  const alarms = roc.false_positive_rate[at] * others;
  return {
    threshold: roc.threshold[at],
    caught,
    alarms,
    missed: events - caught,
    cleared: others - alarms,
    precision: caught + alarms ? caught / (caught + alarms) : null,
    recall: caught / events,
    accuracy: (caught + others - alarms) / (events + others),
    f1: (2 * caught) / (caught + alarms + events),
    flagged: (caught + alarms) / (events + others),
  };
}

// `x` and `y` are each [title, values, axis]. `chance` is the dotted line, as [x0, y0, x1, y1].
function curve({ title, about, x: [xTitle, x, xaxis], y: [yTitle, y, yaxis], chance, thresholds, mode = "lines" }) {
  const threshold = thresholds ? "<br>Threshold %{customdata:.3g}" : "";
  const hovertemplate = `${xTitle} %{x}<br>${yTitle} %{y}${threshold}<extra></extra>`;
  const plot = chart(title, () => [
    [{ x, y, mode, customdata: thresholds, hovertemplate, line: { width: 2.5 } }],
    { xaxis: titled(xTitle, xaxis), yaxis: titled(yTitle, yaxis), shapes: [guide(...chance)] },
  ]);
  return card(title, about, plot);
}

export function curves(validation) {
  const { roc, precision_recall: pr, calibration, lift } = validation;
  const { rate } = classSizes(validation);
  const top = ceiling([...calibration.predicted, ...calibration.observed]);
  const estimate = (key) =>
    fixed(calibration[key]) + (calibration[`${key}_ci`] ? ` (${between(calibration[`${key}_ci`], fixed)})` : "");
  const descriptions = [
    {
      title: "ROC curve",
      about: `The area is ${fixed(validation.auc)}; guessing gives the diagonal.`,
      x: ["False positive rate", roc.false_positive_rate, SHARE_AXIS],
      y: ["Recall", roc.true_positive_rate, SHARE_AXIS],
      chance: [0, 0, 1, 1],
      thresholds: roc.threshold,
    },
    {
      title: "Precision and recall",
      about: `The average precision is ${number(validation.average_precision)}; guessing gives ${number(rate)}.`,
      x: ["Recall", pr.recall, SHARE_AXIS],
      y: ["Precision", pr.precision, sharesUpTo(ceiling(pr.precision))],
      chance: [0, rate, 1, rate],
      thresholds: pr.threshold,
    },
    {
      title: "Calibration",
      about: `Slope ${estimate("slope")} and intercept ${estimate("intercept")}; the ideal is 1 and 0.`,
      x: ["Predicted", calibration.predicted, sharesUpTo(top)],
      y: ["Observed", calibration.observed, sharesUpTo(top)],
      chance: [0, 0, top, top],
      mode: "lines+markers",
    },
    {
      title: "Lift",
      about: "The event rate of the top-scoring rows, over that of all rows.",
      x: ["Share of rows", lift.share, SHARE_AXIS],
      y: ["Lift", lift.lift, { rangemode: "tozero", tickformat: ".2~f" }],
      chance: [0, 1, 1, 1],
    },
  ];
  return h("div.pair", {}, descriptions.map(curve));
}
