// The report's curves, all on held-out rows.
import { chart, guide, titled } from "./charts.js";
import { card, fixed, h } from "./dom.js";

export const SHARE_AXIS = { range: [-0.02, 1.02], tickformat: ".0%" };

function curve(title, about, [xTitle, x], [yTitle, y], { reference, thresholds, yaxis = SHARE_AXIS, xaxis = SHARE_AXIS, mode = "lines" }) {
  const hovertemplate = `${xTitle} %{x}<br>${yTitle} %{y}${thresholds ? "<br>Threshold %{customdata:.3f}" : ""}<extra></extra>`;
  return card(title, about, chart(title, () => [
    [{ x, y, mode, customdata: thresholds, hovertemplate, line: { width: 2.5 } }],
    { xaxis: titled(xTitle, xaxis), yaxis: titled(yTitle, yaxis), shapes: [guide(...reference)] },
  ]));
}

export function curves({ roc, precision_recall: pr, calibration, lift, confusion, auc, average_precision: average }) {
  const events = confusion.true_positive + confusion.false_negative;
  const rate = events / (events + confusion.false_positive + confusion.true_negative);
  const top = Math.min(1.1 * Math.max(...calibration.predicted, ...calibration.observed), 1);
  const rates = { range: [-0.02 * top, 1.02 * top], tickformat: top < 0.1 ? ".1%" : ".0%" };
  return h("div.pair", {},
    curve("ROC curve", `The area is ${fixed(auc)}; guessing gives the diagonal.`,
      ["False positive rate", roc.false_positive_rate], ["Recall", roc.true_positive_rate], { reference: [0, 0, 1, 1], thresholds: roc.threshold }),
    curve("Precision and recall", `The average precision is ${fixed(average)}; guessing gives ${fixed(rate)}.`,
      ["Recall", pr.recall], ["Precision", pr.precision], { reference: [0, rate, 1, rate], thresholds: pr.threshold }),
    curve("Calibration", `Slope ${fixed(calibration.slope)} and intercept ${fixed(calibration.intercept)}; true probabilities give 1 and 0.`,
      ["Predicted", calibration.predicted], ["Observed", calibration.observed], { reference: [0, 0, top, top], xaxis: rates, yaxis: rates, mode: "lines+markers" }),
    curve("Lift", "How many times more events the top-scoring rows hold than random ones.",
      ["Share of rows", lift.share], ["Lift", lift.lift], { reference: [0, 1, 1, 1], yaxis: { rangemode: "tozero", tickformat: ".2~f" } }));
}
