// The report's sections about the terms.
import { bars, chart, colour, COLOUR_BAR, divergent, isNarrow, listing, literal, titled, wrapped } from "../charts.js";
import { between, card, firstFew, h, muted, number, outcomeOf, padded, pValue, table } from "../dom.js";
import { forest } from "./forest.js";

const FOREST_ROWS = 20;
const IMPORTANCE_ROWS = 15;
const LABELLED_CORRELATIONS = 12;

function termPoint({ term, estimate, impact, std_error: error }, overRange) {
  const units = overRange && estimate && impact != null ? impact / estimate : 1;
  return { name: term, centre: (estimate * units) / Math.LN10, margin: (1.96 * (error ?? 0) * units) / Math.LN10 };
}

export function oddsRatios(report) {
  const terms = report.coefficients.slice(1).filter((row) => !row.basis);
  if (!terms.length) return null;
  const many = terms.length > FOREST_ROWS;
  const strength = (term) => Math.abs(term.z ?? term.impact ?? term.estimate);
  if (many) terms.sort((a, b) => strength(b) - strength(a));
  const onchange = () => plot.querySelector(".chart").redraw();
  const ranged = terms.some((term) => term.impact != null && term.impact !== term.estimate);
  const scales = [
    h("option", { value: "range" }, "Over a number's whole range"),
    h("option", { value: "unit" }, "For one unit more"),
  ];
  const scale = ranged && h("select", { "aria-label": "Scale", onchange }, scales);
  const points = (shown) => shown.map((term) => termPoint(term, scale.value === "range"));
  const plot = firstFew("terms", terms, FOREST_ROWS, (shown) =>
    chart("Odds ratios", (width) => forest(points(shown), width)),
  );
  const about = [
    `How each term multiplies the odds of ${outcomeOf(report)}`,
    terms.some((term) => term.std_error != null) ? ", with its 95% interval." : ".",
    report.features.some((feature) => feature.levels) && " A level is compared with its category's reference.",
    report.coefficients.some((row) => row.basis) && " Curves and pairs are not among them.",
    many && " The strongest come first.",
  ];
  return card("Odds ratios", about, h("div.row", {}, scale), plot);
}

// An odds ratio close to 1 needs as many decimals as its standard error.
function ratio(value, row) {
  if (!(0.1 <= value && value < 10)) return padded(value);
  const decimals = 1 - Math.floor(Math.log10(row.std_error || Math.abs(row.estimate) || 1));
  return value.toFixed(Math.min(Math.max(decimals, 2), 9));
}

const COEFFICIENT_COLUMNS = [
  ["Term", (row) => row.term],
  ["Estimate", (row) => padded(row.estimate, 4), true],
  ["Std. error", (row) => padded(row.std_error), true],
  ["p", (row) => pValue(row.p_value), true],
  ["Odds ratio", (row) => (row.basis ? "" : ratio(row.odds_ratio, row)), true],
  ["95% interval", (row) => (row.basis ? "" : between(row.odds_ratio_ci, (end) => ratio(end, row))), true],
  ["VIF", (row) => padded(row.vif), true],
];

export function coefficients(report) {
  const references = report.features
    .filter((feature) => "reference" in feature)
    .map(({ name, reference }) => `${name} = ${reference}`);
  return card(
    "Coefficients",
    ["On the log-odds scale, for one unit more. ", report.fit.undefined?.std_error],
    table("Coefficients", COEFFICIENT_COLUMNS, report.coefficients),
    references.length > 0 && muted(`References: ${references.join("; ")}.`),
  );
}

export function importance(report) {
  const top = (entries) => entries.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, IMPORTANCE_ROWS);
  if (report.importance) {
    const losses = report.importance.map((entry) => [entry.feature, Math.max(entry.likelihood_ratio, 0)]);
    const plot = bars("Importance", "Likelihood ratio", top(losses), () => colour("accent"));
    return card("Importance", "How much worse the fit is without each of the leading features.", plot);
  }
  const impacts = report.coefficients
    .filter((row) => row.impact != null && !row.basis)
    .map((row) => [row.term, row.impact]);
  // A curve has no one coefficient, so the ranking would leave it out.
  if (!impacts.length || report.scorecard || report.coefficients.some((row) => row.basis)) return null;
  return card(
    "Importance",
    "How far the leading terms move the log-odds over their range.",
    bars("Importance", "Change in log-odds", top(impacts)),
  );
}

// A map of more terms could not be labelled, so it shows those that are most correlated with another.
function mostCorrelated(r) {
  const peaks = r.map((row, i) => Math.max(...row.map((value, j) => (i === j ? 0 : Math.abs(value)))));
  return [...r.keys()]
    .sort((i, j) => peaks[j] - peaks[i])
    .slice(0, LABELLED_CORRELATIONS)
    .sort((i, j) => i - j);
}

export function correlations({ correlations: found, coefficients: all }) {
  if (!found || found.terms.length < 2) return null;
  const { terms, r, p_value: p } = found;
  const shown = mostCorrelated(r);
  const grid = (cell) => shown.map((i) => shown.map((j) => cell(i, j)));
  const hover = (i, j) =>
    `${literal(terms[i])}<br>${literal(terms[j])}<br>r = ${number(r[i][j], 2)}, p ${literal(pValue(p[i][j]))}`;
  const plot = chart("Correlations", (width) => {
    const trace = {
      type: "heatmap",
      z: grid((i, j) => r[i][j]),
      zmin: -1,
      zmax: 1,
      xgap: 1,
      ygap: 1,
      colorscale: divergent(),
      colorbar: COLOUR_BAR,
      showscale: !isNarrow(width),
      texttemplate: shown.length <= width / 80 ? "%{z:.2f}" : "",
      hovertext: grid(hover),
      hoverinfo: "text",
    };
    // Columns go by the rows' numbers, as slanted names would take half the chart.
    const names = shown.map((term, at) => `${terms[term]} (${at + 1})`);
    const { height, yaxis } = listing(names, width);
    const xaxis = {
      tickvals: yaxis.tickvals,
      ticktext: shown.map((_, at) => String(at + 1)),
      tickangle: 0,
      tickfont: { size: 10 },
      showgrid: false,
      ticks: "",
    };
    return [[trace], { height: Math.max(height - 30, 200), xaxis, yaxis: { ...yaxis, ticks: "" } }];
  });
  const part = shown.length < all.length - 1 ? ` These are ${shown.length} of the ${all.length - 1}.` : "";
  return card("Correlations", `Terms that move together share their effect.${part}`, plot);
}

export function boundary(report) {
  const { surface, threshold } = report.boundary;
  if (!surface) return null;
  const { x, y, log_odds: logOdds } = surface;
  const cut = Math.log(threshold / (1 - threshold));
  const plot = chart("Decision boundary", () => {
    const probabilities = {
      type: "heatmap",
      x,
      y,
      z: logOdds.map((row) => row.map((value) => 1 / (1 + Math.exp(-value)))),
      zsmooth: "best",
      zmin: 0,
      zmax: 1,
      colorscale: divergent(),
      opacity: 0.75,
      colorbar: { ...COLOUR_BAR, tickformat: ".0%" },
      hovertemplate: "%{x:,.4~r}, %{y:,.4~r}: %{z:.1%}<extra></extra>",
    };
    const line = {
      type: "contour",
      x,
      y,
      z: logOdds,
      showscale: false,
      hoverinfo: "skip",
      autocontour: false,
      contours: { start: cut, end: cut, size: 1, coloring: "none" },
      line: { color: colour("text"), width: 2 },
    };
    const [xaxis, yaxis] = [x, y].map((values, at) =>
      titled(wrapped(surface.features[at], 36), { showgrid: false, range: [values[0], values.at(-1)] }),
    );
    return [Number.isFinite(cut) ? [probabilities, line] : [probabilities], { height: 360, xaxis, yaxis }];
  });
  const about = `The probability of ${outcomeOf(report)}. The line is the threshold, ${number(threshold)}.`;
  return card("Decision boundary", about, plot);
}
