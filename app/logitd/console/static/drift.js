// Drift from the training rows, of a file or of live traffic.
import { badge, fixed, note, pValue, table, whole } from "./dom.js";

const TONES = { none: "good", unknown: "warn", moderate: "warn", large: "bad" };
const COLUMNS = [
  ["Feature", (shift) => shift.feature],
  ["Drift", (shift) => (shift.level ? badge(shift.level, TONES[shift.level]) : "–")],
  ["Stability index", (shift) => fixed(shift.psi), true],
  ["p", (shift) => pValue(shift.p_value), true],
];

function verdict({ features, drifted }, rows) {
  if (drifted.length) return note("warn", `There is drift in ${drifted.length} of ${features.length} features.`);
  return features.some((shift) => shift.level === "unknown")
    ? note("warn", `These ${whole(rows)} rows are too few to tell whether there is drift.`)
    : note("good", `No feature has drifted in these ${whole(rows)} rows.`);
}

// `more` has further figures of each feature, with their columns.
export function driftSections(drift, rows, more = { features: [], columns: [] }) {
  const byName = Map.groupBy([...more.features, ...(drift?.features ?? [])], (own) => own.feature);
  const features = [...byName.values()].map((parts) => Object.assign({}, ...parts)).sort((a, b) => b.psi - a.psi);
  const score = drift ? [{ ...drift.score, feature: "The score" }] : [];
  return [drift && verdict(drift, rows), table("Drift", [...COLUMNS, ...more.columns], [...score, ...features])];
}
