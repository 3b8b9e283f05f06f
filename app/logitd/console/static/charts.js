// Charts on Plotly, in the page's colours.
import { h } from "./dom.js";

// Plotly reads tags in its labels, so users' text goes through here.
export const literal = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// A label on at most two lines of `most` characters. One that is longer still loses its middle.
export function wrapped(text, most) {
  if (text.length <= most) return literal(text);
  if (text.length > 2 * most) return `${literal(text.slice(0, most - 1))}…<br>${literal(text.slice(-most))}`;
  const seam = Math.max(...[..." _[:"].map((mark) => text.lastIndexOf(mark, most)));
  const at = text.length - seam <= most ? seam : most;
  return `${literal(text.slice(0, at))}<br>${literal(text.slice(at))}`;
}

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
  const ticktext = names.map((name) => wrapped(name, isNarrow(width) ? 16 : Math.floor(width / 20)));
  const rowHeight = ticktext.some((text) => text.includes("<br>")) ? 36 : 24;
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
      hovertemplate: "%{hovertext}: %{x:.3g}<extra></extra>",
      marker: { color: values.map(shade) },
    };
    return [[trace], { ...listing(names, width), xaxis: titled(axisTitle), shapes: [upright(0)] }];
  });
}
