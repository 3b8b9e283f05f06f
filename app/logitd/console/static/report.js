// A version's report, in the console and in the file that `logitd report` writes.
import { curves } from "./curves.js";
import { between, card, figures, fill, fixed, h, muted, number, percent, warnings, whole } from "./dom.js";
import { boundary, coefficients, correlations, importance, oddsRatios } from "./terms.js";

export const HELD_OUT = { cv: "out of fold, over five folds", holdout: "on a holdout of 20%" };

export const qualityFigures = (quality) => figures([
  ["AUC", fixed(quality.auc), quality.auc_ci && between(quality.auc_ci, fixed)],
  ["Log loss", fixed(quality.log_loss)],
  ["Accuracy", percent(quality.accuracy), `at ${number(quality.threshold)}`],
  ["Precision", percent(quality.precision), `at ${number(quality.threshold)}`],
  ["Recall", percent(quality.recall), `at ${number(quality.threshold)}`],
]);

function summary({ fit, validation, target, positive_class: positive }) {
  const source = fit.rows ? `Fitted to ${whole(fit.rows)} rows with ${whole(fit.events)} events.` : `This model was ${fit.method}.`;
  const validated = validation.scheme !== "none";
  return card(`Predicts ${target} = ${positive}`,
    `${source} ${validated ? `Measured ${HELD_OUT[validation.scheme]}.` : "It was not validated, so its quality is unknown."}`,
    validated && qualityFigures(validation));
}

const fitCard = ({ fit }) => fit.rows && card("The fit", null, figures([
  ["Method", fit.method, [fit.l1 && `l1 = ${number(fit.l1)}`, fit.l2 && `l2 = ${number(fit.l2)}`].filter(Boolean).join(", ") || "no penalty"],
  ["Log-likelihood", number(fit.log_likelihood, 5)],
  ["AIC", number(fit.aic, 5)],
  ["BIC", number(fit.bic, 5)],
  ["Pseudo-R²", fixed(fit.pseudo_r2), "McFadden's"],
]));

export function reportSections(report) {
  const notes = warnings(report.warnings);
  return [
    notes.slice(0, 4),
    notes.length > 4 && h("details", {}, h("summary", {}, `${notes.length - 4} more warnings`), h("div.stack", {}, notes.slice(4))),
    summary(report),
    oddsRatios(report),
    boundary(report),
    report.validation.scheme !== "none" && curves(report.validation),
    h("div.pair", {}, importance(report), correlations(report)),
    coefficients(report),
    fitCard(report),
  ];
}

export function showAlone(report) {
  document.title = `${report.model}, version ${report.version}`;
  fill(document.querySelector("main"),
    h("div", {}, h("h1", {}, report.model), muted(`Version ${report.version}, with the threshold ${number(report.threshold)}`)),
    reportSections(report));
}
