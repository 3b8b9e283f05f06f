// What a reviewer asks for beyond the usual figures: periods, segments, the decision curve, and how it was all made.
import { chart, colour, literal, titled } from "../charts.js";
import { badge, between, card, figures, fixed, h, muted, number, padded, percent, table, whole } from "../dom.js";

const MEASURES = {
  auc: ["AUC", fixed],
  recall: ["Recall", percent],
  precision: ["Precision", percent],
  false_positive_rate: ["False positive rate", percent],
  positive_rate: ["Labelled positive", percent],
  observed_to_expected: ["Observed / expected", fixed],
};

const withInterval = (value, ends, format) => [format(value), ends && h("small", {}, between(ends, format))];
const valueOf = (value) => value ?? "(empty)";

const breakdownColumns = (heading) => [
  [heading, (row) => [valueOf(row.value), " ", row.too_small && badge("too small")]],
  ["Rows", (row) => whole(row.rows), true],
  ["Events", (row) => whole(row.events), true],
  ...Object.entries(MEASURES).map(([key, [title, format]]) => [
    title,
    (row) => withInterval(row[key], row[`${key}_ci`], format),
    true,
  ]),
];

// `series` is a list of [name, periods].
export function overTime(series, key) {
  const [title] = MEASURES[key];
  const trace = ([name, rows]) => ({
    name: literal(name),
    x: rows.map((row) => literal(row.value)),
    y: rows.map((row) => row[key]),
    mode: "lines+markers",
    error_y: {
      array: rows.map((row) => row[`${key}_ci`]?.[1] - row[key]),
      arrayminus: rows.map((row) => row[key] - row[`${key}_ci`]?.[0]),
      width: 0,
      thickness: 1,
    },
    hovertemplate: "%{x}: %{y:.3f}<extra></extra>",
  });
  // Versions that served at different times each have their own periods.
  const xaxis = { type: "category", categoryorder: series.length > 1 ? "category ascending" : "trace" };
  const layout = {
    height: 240,
    showlegend: series.length > 1,
    legend: { orientation: "h", y: 1.2 },
    xaxis,
    yaxis: titled(title),
  };
  return chart(`${title} by period`, () => [series.map(trace), layout]);
}

export function periods({ periods: rows }) {
  if (!rows?.length) return null;
  const plots = ["auc", "observed_to_expected"].map((key) => overTime([["", rows]], key));
  const listed = table("Periods", breakdownColumns(rows[0].column), rows);
  return card("Periods", "Quality over time, with 95% intervals.", h("div.pair", {}, plots), listed);
}

const GAP_COLUMNS = [
  ["Largest gap in", (gap) => MEASURES[gap.measure][0]],
  ["Highest", (gap) => valueOf(gap.highest)],
  ["Lowest", (gap) => valueOf(gap.lowest)],
  ["Gap", (gap) => withInterval(gap.gap, gap.ci, MEASURES[gap.measure][1]), true],
];

export function segments({ segments: rows = [], gaps = [], threshold }) {
  return [...Map.groupBy(rows, (row) => row.column)].map(([column, own]) => {
    const ownGaps = gaps.filter((gap) => gap.column === column);
    return card(
      `Segments of ${column}`,
      `At the threshold ${number(threshold)}, with 95% intervals.`,
      table(`Segments of ${column}`, breakdownColumns(column), own),
      ownGaps.length > 0 && table(`Gaps in ${column}`, GAP_COLUMNS, ownGaps),
    );
  });
}

export function decisionCurve({ net_benefit: curve }) {
  if (!curve) return null;
  const top = Math.max(...curve.model, ...curve.treat_all, 1e-3);
  const line = (name, y, style) => ({ name, x: curve.threshold, y, mode: "lines", line: style });
  const plot = chart("Decision curve", () => [
    [
      line("The model", curve.model, { width: 2.5 }),
      line("Act on all", curve.treat_all, { color: colour("muted"), width: 1.5 }),
      line(
        "Act on none",
        curve.threshold.map(() => 0),
        { color: colour("muted"), width: 1, dash: "dot" },
      ),
    ],
    {
      showlegend: true,
      legend: { x: 1, xanchor: "right", y: 1 },
      xaxis: titled("Threshold", { tickformat: ".0%" }),
      yaxis: titled("Net benefit", { range: [-0.15 * top, 1.08 * top], hoverformat: ".3f" }),
    },
  ]);
  return card("Decision curve", "The model is of use at the thresholds where it is above both other lines.", plot);
}

export function optimism({ bootstrap }) {
  if (!bootstrap) return null;
  const column = (heading) => [heading, ([, own]) => fixed(own[heading.toLowerCase()]), true];
  const columns = [
    ["Figure", ([name]) => name.replace("_", " ")],
    ...["Apparent", "Optimism", "Corrected"].map(column),
  ];
  const about = `How much better the model looks on its own rows, over ${bootstrap.resamples} resamples.`;
  return card("Bootstrap", about, table("Bootstrap", columns, Object.entries(bootstrap.figures)));
}

export function marginalEffects({ marginal_effects: rows }) {
  if (!rows) return null;
  const columns = [
    ["Feature", (row) => row.feature],
    ["Change", (row) => (row.to == null ? "one unit more" : `${row.from} to ${row.to}`)],
    ["In probability", (row) => withInterval(row.estimate, row.ci, padded), true],
  ];
  return card("Marginal effects", "The mean over the training rows.", table("Marginal effects", columns, rows));
}

const isSet = (value) => value != null && value !== false && value !== 0 && value.length !== 0;

export function provenance({ recipe, data, recalibration: line }) {
  if (!recipe) return null;
  const options = Object.entries(recipe).filter(([name, value]) => isSet(value) || name === "standardize");
  const columns = [
    ["Option", ([name]) => name],
    ["Value", ([, value]) => String(value)],
  ];
  const sizes = data && [
    ["Rows", whole(data.rows)],
    ["Columns", whole(data.columns)],
    ["Fingerprint", h("code", {}, data.fingerprint)],
  ];
  const moved =
    line && `Recalibrated: the log-odds are ${fixed(line.intercept)} + ${fixed(line.slope)} × the old ones.`;
  return card(
    "Data and recipe",
    null,
    sizes && figures(sizes),
    moved && muted(moved),
    table("Recipe", columns, options),
  );
}
