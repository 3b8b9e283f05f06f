// The report's sections about the terms.
import { bars, chart, clipped, colour, divergent, listing, literal, titled, upright } from "./charts.js";
import { between, card, h, muted, number, pValue, table } from "./dom.js";

const FOREST_ROWS = 30;

// An odds ratio close to 1 needs more digits to say anything.
const ratio = (value) => number(value, value == null ? 3 : Math.min(Math.max(2 - Math.floor(Math.log10(Math.abs(value - 1) || 1)), 3), 9));

export function oddsRatios(report) {
  const terms = report.coefficients.slice(1);
  const strength = (term) => Math.abs(term.z ?? term.impact ?? term.estimate);
  const strongest = new Set([...terms].sort((a, b) => strength(b) - strength(a)).slice(0, FOREST_ROWS));
  const redraw = () => plot.redraw();
  const ranged = terms.some((term) => term.impact != null && term.impact !== term.estimate);
  const scale = h("select", { "aria-label": "Scale", onchange: redraw, hidden: !ranged },
    ranged && h("option", { value: "range" }, "From a number's lowest to its highest"), h("option", { value: "unit" }, "For one unit more"));
  const all = h("input", { type: "checkbox", onchange: redraw });
  const plot = chart("Odds ratios with 95% intervals", (width) =>
    forest(terms.filter((term) => all.checked || strongest.has(term)), scale.value === "range", width));
  return card("Odds ratios",
    `How each term multiplies the odds of ${report.positive_class}, with its 95% interval. A level is compared with its category's reference.`,
    h("div.row", {}, scale, terms.length > FOREST_ROWS && h("label.row", {}, all, `Show all ${terms.length} terms, not the ${FOREST_ROWS} strongest`)),
    h("div.tall", {}, plot));
}

function forest(terms, overRange, width) {
  // On a linear axis of decades, since an odds ratio itself may overflow.
  const decades = terms.map((term) => (overRange && term.estimate && term.impact != null ? term.impact / term.estimate : 1) / Math.LN10);
  const x = terms.map((term, at) => term.estimate * decades[at]);
  const margins = terms.map((term, at) => 1.96 * (term.std_error ?? 0) * decades[at]);
  const [low, high] = [-1, 1].map((side) => side * Math.max(0.05, ...x.map((centre, at) => side * centre + margins[at])));
  const step = Math.ceil((high - low) / (width < 500 ? 3 : 8));
  const steps = Array.from({ length: 21 }, (_, at) => (at - 10) * step);
  const fine = high - low < 0.6 ? [0.5, 0.67, 0.8, 1, 1.25, 1.5, 2] : [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100];
  const ticks = high - low < (width < 500 ? 1.5 : 2.5) ? fine.map(Math.log10) : steps;
  const show = (power) => (Math.abs(power) < 4 ? number(10 ** power) : `10<sup>${Math.round(power)}</sup>`);
  const shade = (centre, at) => colour(Math.abs(centre) <= margins[at] ? "muted" : centre > 0 ? "up" : "accent");
  return [
    [{
      x,
      y: terms.map((_, at) => at),
      mode: "markers",
      marker: { size: 9, color: x.map(shade) },
      error_x: { array: margins, width: 0, thickness: 1.5, color: colour("muted") },
      hovertext: terms.map(({ term }, at) => `${literal(term)}: ${show(x[at])} (${show(x[at] - margins[at])} to ${show(x[at] + margins[at])})`),
      hoverinfo: "text",
    }],
    {
      ...listing(terms.map(({ term }) => term), width),
      xaxis: titled("Odds ratio", { tickvals: ticks, ticktext: ticks.map(show), range: [low - 0.04 * (high - low), high + 0.04 * (high - low)], side: terms.length > FOREST_ROWS ? "top" : "bottom" }),
      shapes: [upright(0)],
    },
  ];
}

export function coefficients(report) {
  const references = report.features.filter((feature) => "reference" in feature).map(({ name, reference }) => `${name} = ${reference}`);
  return card("Coefficients", `On the log-odds scale, for one unit more. ${report.fit.undefined?.std_error ?? ""}`,
    table("Coefficients", [
      ["Term", (row) => row.term],
      ["Estimate", (row) => number(row.estimate, 4), true],
      ["Std. error", (row) => number(row.std_error), true],
      ["p", (row) => pValue(row.p_value), true],
      ["Odds ratio", (row) => ratio(row.odds_ratio), true],
      ["95% interval", (row) => between(row.odds_ratio_ci, ratio), true],
      ["VIF", (row) => number(row.vif), true],
    ], report.coefficients),
    references.length > 0 && muted(`References: ${references.join("; ")}.`));
}

export function importance(report) {
  const top = (entries) => entries.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, 15);
  if (report.importance) {
    return card("Importance", "How much worse the fit is without each of the leading features.",
      bars("Importance", "Likelihood ratio", top(report.importance.map((entry) => [entry.feature, Math.max(entry.likelihood_ratio, 0)]))));
  }
  const impacts = report.coefficients.filter((row) => row.impact != null).map((row) => [row.term, row.impact]);
  return impacts.length > 0 && card("Importance",
    "How far the leading terms move the log-odds over their range. Train with importance to refit without each feature.",
    bars("Impact", "Change in log-odds", top(impacts)));
}

export function correlations({ correlations: found }) {
  if (!found || found.terms.length < 2) return null;
  const { terms, r, p_value: p } = found;
  const places = terms.map((_, at) => at);
  return card("Correlations", "Terms that move together share their effect, and have wide intervals.",
    chart("Correlations between terms", (width) => {
      const labels = { tickvals: places, ticktext: terms.map((term) => clipped(term, 18)), showgrid: false, showticklabels: terms.length <= 25 };
      return [
        [{
          type: "heatmap", z: r, zmin: -1, zmax: 1, xgap: 1, ygap: 1, colorscale: divergent(),
          colorbar: { thickness: 10, outlinewidth: 0 },
          texttemplate: terms.length <= 6 ? "%{z:.2f}" : "",
          hovertext: r.map((row, i) => row.map((value, j) => `${literal(terms[i])}<br>${literal(terms[j])}<br>r = ${number(value, 2)}, p ${literal(pValue(p[i][j]))}`)),
          hoverinfo: "text",
        }],
        { height: Math.min(220 + 20 * terms.length, width, 460), xaxis: labels, yaxis: { ...labels, autorange: "reversed" } },
      ];
    }));
}

export function boundary(report) {
  const { surface, threshold } = report.boundary;
  if (!surface) return null;
  const grid = { type: "contour", x: surface.x, y: surface.y, showscale: false };
  const cut = Math.log(threshold / (1 - threshold));
  return card("Decision boundary", `The probability of ${report.positive_class} over the range of the training data. The line is the threshold, ${number(threshold)}.`,
    chart("Decision boundary", () => [
      [
        {
          ...grid, type: "heatmap", zsmooth: "best", zmin: 0, zmax: 1, colorscale: divergent(), opacity: 0.75, showscale: true,
          z: surface.log_odds.map((row) => row.map((value) => 1 / (1 + Math.exp(-value)))),
          colorbar: { thickness: 10, outlinewidth: 0, tickformat: ".0%" },
          hovertemplate: "%{x:.3g}, %{y:.3g}: %{z:.1%}<extra></extra>",
        },
        ...(Number.isFinite(cut) ? [{ ...grid, z: surface.log_odds, hoverinfo: "skip", autocontour: false, contours: { start: cut, end: cut, size: 1, coloring: "none" }, line: { color: colour("text"), width: 2 } }] : []),
      ],
      { height: 380, xaxis: titled(clipped(surface.features[0], 40), { showgrid: false }), yaxis: titled(clipped(surface.features[1], 40), { showgrid: false }) },
    ]));
}
