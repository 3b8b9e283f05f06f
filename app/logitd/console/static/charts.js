// Charts on Plotly, in the page's colours.
import { h } from "./dom.js";

// Plotly reads tags in its labels, so users' text goes through here.
export const literal = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const MOST_LINES = 8;

// A label on lines of `most` characters, broken between words where it can be. Only a very long one loses its middle.
export function wrapped(text, most) {
  const lines = text.match(new RegExp(`.{1,${most}}$|.{${most >> 1},${most - 1}}[ _:[]|.{1,${most}}`, "gsu")) ?? [];
  if (lines.length > MOST_LINES) lines.splice(MOST_LINES / 2, lines.length - MOST_LINES + 1, "…");
  return lines.map(literal).join("<br>");
}

export const COLOUR_BAR = { thickness: 10, outlinewidth: 0, xpad: 4 };
export const isNarrow = (width) => width < 480;
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const divergent = () => [
  [0, colour("accent")],
  [0.5, colour("card")],
  [1, colour("up")],
];
export const titled = (text, more) => ({ title: { text, standoff: 8 }, ...more });

export const guide = (x0, y0, x1, y1, more) => ({
  type: "line",
  x0,
  y0,
  x1,
  y1,
  line: { color: colour("muted"), width: 1, dash: "dot" },
  ...more,
});
export const upright = (x) => guide(x, 0, x, 1, { yref: "paper" });

// `describe(width)` returns [traces, layout]. It runs again when the width or the colour scheme changes.
export function chart(label, describe) {
  const element = h("div.chart", { role: "img", "aria-label": label });
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  let drawnWidth = 0;
  element.redraw = () => {
    if (!element.clientWidth) return;
    drawnWidth = element.clientWidth;
    const [traces, layout] = describe(drawnWidth);
    const axis = {
      gridcolor: colour("line"),
      linecolor: colour("line"),
      zeroline: false,
      automargin: true,
      fixedrange: true,
    };
    const themed = {
      height: 300,
      width: drawnWidth,
      margin: { l: 8, r: 12, t: 8, b: 8 },
      font: { color: colour("muted"), family: "system-ui, sans-serif", size: 12 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      colorway: [colour("accent"), colour("up")],
      showlegend: false,
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    };
    Plotly.react(element, traces, themed, { displayModeBar: false });
  };
  const observer = new ResizeObserver(() => {
    if (element.isConnected) return element.clientWidth !== drawnWidth && requestAnimationFrame(element.redraw);
    if (!drawnWidth) return;
    observer.disconnect();
    scheme.removeEventListener("change", element.redraw);
    Plotly.purge(element);
  });
  observer.observe(element);
  scheme.addEventListener("change", element.redraw);
  return element;
}

// One labelled line for each name, from the top down.
export function listing(names, width) {
  const ticktext = names.map((name) => wrapped(name, isNarrow(width) ? 18 : Math.floor(width / 20)));
  const rowHeight = 9 + 15 * Math.max(1, ...ticktext.map((text) => text.split("<br>").length));
  return {
    height: 60 + rowHeight * Math.max(names.length, 3),
    yaxis: {
      tickvals: [...names.keys()],
      ticktext,
      range: [names.length - 0.5, -0.5],
      showgrid: false,
      ticklabelstandoff: 6,
    },
  };
}

export const signColour = (value) => colour(value > 0 ? "up" : "accent");

export function bars(label, axisTitle, entries, shade = signColour) {
  const names = entries.map(([name]) => name);
  const values = entries.map(([, value]) => value);
  return chart(label, (width) => {
    const trace = {
      type: "bar",
      orientation: "h",
      x: values,
      y: [...names.keys()],
      width: 0.6,
      hovertext: names.map(literal),
      hovertemplate: "%{hovertext}: %{x:,.4~r}<extra></extra>",
      marker: { color: values.map(shade) },
    };
    return [[trace], { ...listing(names, width), xaxis: titled(axisTitle), shapes: [upright(0)] }];
  });
}
