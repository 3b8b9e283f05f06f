// What the model has learnt: each feature's effect, the pairs, the contrasts, a scorecard and the strongest words.
import {
  bars,
  chart,
  colour,
  COLOUR_BAR,
  divergent,
  guide,
  listing,
  literal,
  titled,
  upright,
  wrapped,
} from "../charts.js";
import {
  between,
  card,
  firstFew,
  fixed,
  h,
  muted,
  named,
  number,
  outcomeOf,
  padded,
  percent,
  pValue,
  table,
  whole,
} from "../dom.js";
import { forest } from "./forest.js";

const HISTOGRAM_BARS = 30;
const COMMONEST_LEVELS = 12;
const WORDS_EACH_WAY = 15;

const isNumeric = ({ x }) => typeof x[0] === "number";
const valueText = (value) => (typeof value === "number" ? number(value, 4) : (value ?? "(gap)"));

function interpolate(xs, ys, x) {
  const at = xs.findIndex((own) => own > x);
  if (at <= 0) return ys.at(at);
  return ys[at - 1] + ((ys[at] - ys[at - 1]) * (x - xs[at - 1])) / (xs[at] - xs[at - 1]);
}

// The profile's bins are quantiles, which are spread here over bars of one width.
function histogram({ x }, bins) {
  const [low, high] = [x[0], x.at(-1)];
  const step = (high - low) / HISTOGRAM_BARS;
  const centres = Array.from({ length: HISTOGRAM_BARS }, (_, at) => low + (at + 0.5) * step);
  if (!bins) return { centres };
  let total = 0;
  const edges = [low, ...bins.edges.map((edge) => Math.min(Math.max(edge, low), high)), high];
  const below = [0, ...bins.shares.slice(0, -1).map((share) => (total += share))];
  const upTo = (at) => (at === 0 ? 0 : at === HISTOGRAM_BARS ? total : interpolate(edges, below, low + at * step));
  return { centres, shares: centres.map((_, at) => upTo(at + 1) - upTo(at)) };
}

// How far an effect moves a typical row.
function spread(effect, { centres, shares }) {
  const values = centres?.map((x) => interpolate(effect.x, effect.log_odds, x)) ?? effect.log_odds;
  return values.reduce((sum, value, at) => sum + Math.abs(value) * (shares?.[at] ?? 1 / values.length), 0);
}

const backdrop = (shares, more) => ({
  type: "bar",
  marker: { color: colour("muted"), opacity: 0.22 },
  hovertext: shares.map((share) => `${percent(share)} of the rows`),
  hoverinfo: "text",
  ...more,
});
const backdropAxis = (shares, over) => ({
  overlaying: over,
  range: [0, 3 * Math.max(...shares)],
  visible: false,
  fixedrange: true,
});

function numberEffect({ x, log_odds: y, lower, upper }, { centres, shares }) {
  const edge = (values, fill) => ({ x, y: values, mode: "lines", line: { width: 0 }, fill, hoverinfo: "skip" });
  const band = lower ? [edge(lower), { ...edge(upper, "tonexty"), fillcolor: colour("band") }] : [];
  const line = {
    x,
    y,
    mode: "lines",
    line: { color: colour("accent") },
    hovertemplate: "%{x:,.4~r}: %{y:.3f}<extra></extra>",
  };
  const layout = {
    height: 220,
    yaxis: titled("Log-odds"),
    bargap: 0.05,
    shapes: [guide(0, 0, 1, 0, { xref: "paper" })],
  };
  if (!shares) return [[...band, line], layout];
  return [
    [...band, line, backdrop(shares, { x: centres, y: shares, yaxis: "y2" })],
    { ...layout, yaxis2: backdropAxis(shares, "y") },
  ];
}

function levelEffects({ x: levels, log_odds: values, lower, upper, shares }, width) {
  const commonest = [...levels.keys()].sort((i, j) => shares?.[j] - shares?.[i]).slice(0, COMMONEST_LEVELS);
  const shown = commonest.sort((i, j) => i - j);
  const pick = (all) => shown.map((at) => all[at]);
  const y = [...shown.keys()];
  const dots = {
    x: pick(values),
    y,
    mode: "markers",
    marker: { size: 8, color: colour("accent") },
    error_x: {
      array: shown.map((at) => (upper?.[at] - lower?.[at]) / 2),
      width: 0,
      thickness: 1.5,
      color: colour("accent"),
    },
    hovertext: pick(levels).map((level) => literal(valueText(level))),
    hovertemplate: "%{hovertext}: %{x:.3f}<extra></extra>",
  };
  const { height, yaxis } = listing(pick(levels).map(valueText), width);
  const layout = { height: Math.max(height, 220), yaxis, xaxis: titled("Log-odds"), shapes: [upright(0)] };
  if (!shares) return [[dots], layout];
  const behind = backdrop(pick(shares), { orientation: "h", x: pick(shares), y, xaxis: "x2" });
  return [[dots, behind], { ...layout, xaxis2: backdropAxis(shares, "x") }];
}

function effectFigure({ effect, rows }) {
  const remarks = [
    effect.missing && `A gap adds ${number(effect.missing.log_odds)}.`,
    !isNumeric(effect) &&
      effect.x.length > COMMONEST_LEVELS &&
      `These are ${COMMONEST_LEVELS} of ${whole(effect.x.length)} levels.`,
    effect.interacts_with.length > 0 && `It also acts with ${effect.interacts_with.join(", ")}.`,
  ].filter(Boolean);
  const plot = chart(`Effect of ${effect.feature}`, (width) =>
    isNumeric(effect) ? numberEffect(effect, rows) : levelEffects(effect, width),
  );
  return h("figure", {}, h("h3", {}, named(effect.feature)), plot, remarks.length > 0 && muted(remarks.join(" ")));
}

function strongestFirst({ effects, profile }) {
  const rowsOf = (effect) =>
    isNumeric(effect) ? histogram(effect, profile?.numbers[effect.feature]) : { shares: effect.shares };
  const measured = effects.map((effect) => ({ effect, rows: rowsOf(effect) }));
  return measured
    .map((own) => ({ ...own, strength: spread(own.effect, own.rows) }))
    .sort((a, b) => b.strength - a.strength);
}

export function effectCurves(report) {
  if (!report.effects.length) return null;
  const about = [
    `How each feature moves the log-odds of ${outcomeOf(report)}, the strongest first`,
    report.effects.some((effect) => effect.lower) ? ", with a 95% band." : ".",
    report.profile && " The grey bars show where the training rows lie.",
  ];
  return card(
    "Effects",
    about,
    firstFew("features", strongestFirst(report), 12, (shown) => h("div.gallery", {}, shown.map(effectFigure))),
  );
}

// The cells are drawn at one size, since a number's grid is denser where the rows are.
function gridAxis(title, values, most) {
  const step = Math.ceil(values.length / most);
  const tickvals = [...values.keys()].filter((at) => (values.length - 1 - at) % step === 0);
  const ticktext = tickvals.map((at) => wrapped(valueText(values[at]), 14));
  return titled(wrapped(title, 36), { tickvals, ticktext, showgrid: false, ticks: "" });
}

function pairFigure({ features, x, y, log_odds: z }) {
  const reach = Math.max(...z.flat().map(Math.abs));
  const hovertext = y.map((down, i) =>
    x.map((across, j) => literal(`${valueText(across)}, ${valueText(down)}: ${fixed(z[i][j])}`)),
  );
  const plot = chart(`Pair ${features.join(" and ")}`, () => [
    [
      {
        type: "heatmap",
        z,
        zmin: -reach,
        zmax: reach,
        colorscale: divergent(),
        colorbar: COLOUR_BAR,
        hovertext,
        hoverinfo: "text",
      },
    ],
    { height: 280, xaxis: gridAxis(features[0], x, 7), yaxis: gridAxis(features[1], y, 10) },
  ]);
  return h("figure", {}, h("h3", {}, features.join(" × ")), plot);
}

export function pairs({ interactions = [] }) {
  if (!interactions.length) return null;
  const maps = firstFew("pairs", interactions, 6, (shown) => h("div.gallery", {}, shown.map(pairFigure)));
  return card("Pairs", "What two features add to the log-odds together, beyond their own effects.", maps);
}

const changeOf = ({ contrast }) => `${valueText(contrast.from)} to ${valueText(contrast.to)}`;
const CONTRAST_COLUMNS = [
  ["Feature", (effect) => effect.feature],
  ["Change", changeOf],
  ["Odds ratio", ({ contrast }) => padded(contrast.odds_ratio), true],
  ["95% interval", ({ contrast }) => between(contrast.ci, padded), true],
  ["p", (effect) => pValue(effect.p_value), true],
];

function contrastPoint(effect) {
  const { odds_ratio: ratio, ci } = effect.contrast;
  const margin = ci?.[0] && ci[1] ? Math.log10(ci[1] / ci[0]) / 2 : 0;
  return { name: `${effect.feature}: ${changeOf(effect)}`, centre: Math.log10(ratio), margin };
}

export function contrasts(report) {
  const effects = strongestFirst(report).map(({ effect }) => effect);
  if (!effects.length) return null;
  const points = effects.filter(({ contrast }) => contrast.odds_ratio).map(contrastPoint);
  const plot = firstFew("contrasts", points, 20, (shown) => chart("Contrasts", (width) => forest(shown, width)));
  const about = "How a typical change in each feature multiplies the odds. The p-value is of all its terms together.";
  return card(
    "Contrasts",
    about,
    plot,
    h("details", {}, h("summary", {}, "As a table"), table("Contrasts as a table", CONTRAST_COLUMNS, effects)),
  );
}

const BIN_COLUMNS = [
  ["Feature", ({ first }) => first && [h("strong", {}, first.feature), h("small", {}, `IV ${fixed(first.iv)}`)]],
  ["Bin", (bin) => bin.bin],
  ["Points", (bin) => h("strong", {}, whole(bin.points)), true],
  ["Rows", (bin) => whole(bin.rows), true],
  ["Event rate", (bin) => percent(bin.rows ? bin.events / bin.rows : null), true],
  ["WoE", (bin) => fixed(bin.woe), true],
];

export function scorecard({ scorecard: points }) {
  if (!points) return null;
  const [score, odds, doubling] = points.scale;
  const binsOf = (own) => [
    ...own.bins,
    ...(own.unseen_points == null ? [] : [{ bin: "any other", points: own.unseen_points }]),
  ];
  const bins = points.features.flatMap((own) => binsOf(own).map((bin, at) => ({ ...bin, first: at === 0 && own })));
  const about = `Every row starts with ${whole(points.base)} points. ${number(score, 6)} are odds of ${number(odds)} to 1 against the event, and ${number(doubling)} more double them.`;
  return card("Scorecard", about, table("Scorecard", BIN_COLUMNS, bins));
}

export function strongestTerms(report) {
  return (report.strongest ?? []).map(({ feature, terms, nonzero }) => {
    const side = (sign, title) => {
      const own = terms.filter(({ estimate }) => sign * estimate > 0).sort((a, b) => sign * (b.estimate - a.estimate));
      const entries = own.slice(0, WORDS_EACH_WAY).map(({ term, estimate }) => [term, estimate]);
      return (
        own.length > 0 && h("figure", {}, h("h3", {}, title), bars(`${title} in ${feature}`, "Coefficient", entries))
      );
    };
    const sides = [side(1, `For ${outcomeOf(report)}`), side(-1, "Against it")];
    return card(
      `The strongest in ${feature}`,
      `Of its ${whole(nonzero)} terms with an effect.`,
      h("div.pair", {}, sides),
    );
  });
}
