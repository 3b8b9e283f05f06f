// A version's report, in the console and in the file that `logitd report` writes.
import { curves, decisionsAt } from "./curves.js";
import {
  between,
  capital,
  card,
  figures,
  fill,
  fixed,
  h,
  heldNote,
  muted,
  number,
  outcomeOf,
  percent,
  warnings,
  whole,
} from "../dom.js";
import { decisionCurve, marginalEffects, optimism, periods, provenance, segments } from "./review.js";
import { contrasts, effectCurves, pairs, scorecard, strongestTerms } from "./effects.js";
import { boundary, coefficients, correlations, importance, oddsRatios } from "./terms.js";

export const HELD_OUT = {
  cv: "out of fold, over five folds",
  holdout: "on a holdout of 20%",
  time: "on later rows than those that were fitted",
  bootstrap: "with the bootstrap's correction, and for labels and curves out of fold",
};

export const qualityFigures = (quality) =>
  figures([
    ["AUC", fixed(quality.auc), quality.auc_ci && between(quality.auc_ci, fixed)],
    ["Log loss", fixed(quality.log_loss)],
    ["Brier", fixed(quality.brier)],
    ["KS", fixed(quality.ks)],
    ["Accuracy", percent(quality.accuracy), `at ${number(quality.threshold)}`],
    ["Precision", percent(quality.precision), `at ${number(quality.threshold)}`],
    ["Recall", percent(quality.recall), `at ${number(quality.threshold)}`],
  ]);

function summary(report) {
  const { fit, validation } = report;
  const title = `Predicts ${outcomeOf(report)}`;
  const source = fit.rows
    ? `Fitted to ${whole(fit.rows)} rows with ${whole(fit.events)} events.`
    : `This model was ${fit.method}.`;
  if (validation.scheme === "none") return card(title, `${source} It was not validated, so its quality is unknown.`);
  // The threshold may have changed since training.
  const quality = { ...validation, ...decisionsAt(validation, report.threshold) };
  return card(title, `${source} Measured ${HELD_OUT[validation.scheme]}.`, qualityFigures(quality));
}

function successionCard({ recipe, inherited = [], comparison }) {
  if (!inherited.length && !comparison) return null;
  const options = inherited.map((name) => `${name}=${recipe[name]}`).join(", ");
  const sentences = [
    options && `Inherited: ${options}.`,
    comparison && `Compared with version ${comparison.live_version} on the same ${whole(comparison.rows)} rows.`,
  ];
  const against = (title, both, format) => [title, format(both.new), `against ${format(both.live)}`];
  const entries = comparison && [
    against("AUC", comparison.auc, fixed),
    against("Log loss", comparison.log_loss, fixed),
    against("Labelled positive", comparison.positive_rate, percent),
    ["Labels that change", percent(comparison.labels_changed)],
  ];
  return card("The version before", sentences.filter(Boolean).join(" "), entries && figures(entries));
}

function fitCard({ fit }) {
  if (!fit.rows) return null;
  const penalties = ["l1", "l2"].filter((name) => fit[name]).map((name) => `${name} = ${number(fit[name])}`);
  const entries = [
    ["Method", fit.method === "mle" ? "MLE" : capital(fit.method), penalties.join(", ") || "no penalty"],
    ["Log-likelihood", number(fit.log_likelihood, 5)],
    ["AIC", number(fit.aic, 5)],
    ["BIC", number(fit.bic, 5)],
    ["Pseudo-R²", fixed(fit.pseudo_r2), "McFadden's"],
  ];
  return card("The fit", null, figures(entries));
}

export function reportSections(report) {
  const notes = warnings(report.warnings);
  return [
    !report.live && heldNote(report.held_because),
    notes.slice(0, 4),
    notes.length > 4 &&
      h("details", {}, h("summary", {}, `More warnings (${notes.length - 4})`), h("div.stack", {}, notes.slice(4))),
    summary(report),
    successionCard(report),
    effectCurves(report),
    pairs(report),
    contrasts(report),
    scorecard(report),
    strongestTerms(report),
    periods(report.validation),
    segments(report.validation),
    decisionCurve(report.validation),
    report.validation.scheme !== "none" && curves(report.validation),
    optimism(report.validation),
    marginalEffects(report),
    boundary(report),
    oddsRatios(report),
    h("div.pair", {}, importance(report), correlations(report)),
    coefficients(report),
    fitCard(report),
    provenance(report),
  ];
}

export function showAlone(report) {
  document.title = `${report.model}, version ${report.version}`;
  const subtitle = muted(`Version ${report.version}, with the threshold ${number(report.threshold)}`);
  fill(document.querySelector("main"), h("div", {}, h("h1", {}, report.model), subtitle), reportSections(report));
}
