// Charts on Plotly, in the page's colours.
import { h } from "./dom.js";

// Plotly reads tags in its labels, so users' text goes through here.
export const literal = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const clipped = (text, most) => literal(text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text);
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const divergent = () => [[0, colour("accent")], [0.5, colour("card")], [1, colour("up")]];
export const titled = (text, more) => ({ title: { text, standoff: 8 }, ...more });

export const guide = (x0, y0, x1, y1, more) =>
  ({ type: "line", x0, y0, x1, y1, line: { color: colour("muted"), width: 1, dash: "dot" }, ...more });
export const upright = (x) => guide(x, 0, x, 1, { yref: "paper" });

// `describe(width)` returns [traces, layout]. It runs again when the width or the colour scheme changes.
export function chart(label, describe) {
  const element = h("div.chart", { role: "img", "aria-label": label });
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  let drawnWidth = 0;
  element.redraw = () => {
    if (!(drawnWidth = element.clientWidth)) return;
    const [traces, layout] = describe(drawnWidth);
    const axis = { gridcolor: colour("line"), linecolor: colour("line"), zeroline: false, automargin: true, fixedrange: true };
    Plotly.react(element, traces, {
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
    }, { displayModeBar: false });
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
export const listing = (names, width) => ({
  height: 60 + 24 * Math.max(names.length, 3),
  yaxis: { tickvals: names.map((_, at) => at), ticktext: names.map((name) => clipped(name, width < 500 ? 18 : 34)), range: [names.length - 0.5, -0.5], showgrid: false, ticklabelstandoff: 6 },
});

export const bars = (label, axisTitle, entries) =>
  chart(label, (width) => [
    [{
      type: "bar",
      orientation: "h",
      x: entries.map(([, value]) => value),
      y: entries.map((_, at) => at),
      width: 0.6,
      hovertext: entries.map(([name]) => literal(name)),
      hovertemplate: "%{hovertext}: %{x:.3g}<extra></extra>",
      marker: { color: entries.map(([, value]) => colour(value > 0 && entries.some(([, other]) => other < 0) ? "up" : "accent")) },
    }],
    { ...listing(entries.map(([name]) => name), width), xaxis: titled(axisTitle), shapes: [upright(0)] },
  ]);
