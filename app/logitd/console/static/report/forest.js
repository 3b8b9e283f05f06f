// A forest plot of odds ratios. Its axis is linear in powers of ten, since a ratio itself may overflow.
import { colour, isNarrow, listing, literal, signColour, titled, upright } from "../charts.js";
import { between, number } from "../dom.js";

const tickText = (power) => (Math.abs(power) < 4 ? number(10 ** power) : `10<sup>${Math.round(power)}</sup>`);
const ratioText = (power) =>
  Math.abs(power) < 300 ? number(10 ** power, 4) : `${number(10 ** (power - Math.floor(power)))}e${Math.floor(power)}`;

function powerTicks(span, width) {
  if (span < 0.6) return [0.33, 0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3].map(Math.log10);
  if (span < (isNarrow(width) ? 1.5 : 2.5))
    return [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100].map(Math.log10);
  const step = Math.ceil(span / (isNarrow(width) ? 4 : 8));
  return Array.from({ length: 21 }, (_, at) => (at - 10) * step);
}

// A point has a `name`, and its `centre` and `margin` in powers of ten.
export function forest(points, width) {
  const low = Math.min(-0.05, ...points.map(({ centre, margin }) => centre - margin));
  const high = Math.max(0.05, ...points.map(({ centre, margin }) => centre + margin));
  const shade = ({ centre, margin }) => (Math.abs(centre) <= margin ? colour("muted") : signColour(centre));
  const hover = ({ name, centre, margin }) => {
    const interval = margin ? ` (${between([centre - margin, centre + margin], ratioText)})` : "";
    return `${literal(name)}: ${ratioText(centre)}${interval}`;
  };
  const trace = {
    x: points.map(({ centre }) => centre),
    y: [...points.keys()],
    mode: "markers",
    marker: { size: 9, color: points.map(shade) },
    error_x: { array: points.map(({ margin }) => margin), width: 0, thickness: 1.5, color: colour("muted") },
    hovertext: points.map(hover),
    hoverinfo: "text",
  };
  const span = high - low;
  const tickvals = powerTicks(span, width);
  const xaxis = titled("Odds ratio", {
    tickvals,
    ticktext: tickvals.map(tickText),
    tickangle: 0,
    range: [low - 0.05 * span, high + 0.05 * span],
    side: points.length > 20 ? "top" : "bottom",
  });
  const names = points.map(({ name }) => name);
  return [[trace], { ...listing(names, width), xaxis, shapes: [upright(0)] }];
}
