// Elements are built here and nowhere else, and a string only ever becomes a text node.

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export function number(value, digits = 3) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e7)) return value.toExponential(Math.min(digits - 1, 2));
  return value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

export const whole = (value) => (value == null ? "–" : Math.round(value).toLocaleString("en"));
export const fixed = (value) => (value == null ? "–" : value.toFixed(3));
export const percent = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
export const pValue = (value) => (value != null && value < 0.001 ? "< 0.001" : fixed(value));
export const between = (ends, format) => (ends ? `${format(ends[0])} to ${format(ends[1])}` : "–");
export const when = (time) => (time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "–");
export const named = (name) => (name === "" ? "(no name)" : name);

export const badge = (text, tone) => h(`span.badge${tone ? `.${tone}` : ""}`, {}, text);
export const muted = (...text) => h("p.muted", {}, text);
export const card = (title, about, ...body) => h("section.card", {}, title && h("h2", {}, title), about && muted(about), body);
export const note = (tone, title, text, ...more) =>
  h(`div.note.${tone}`, { role: tone === "bad" ? "alert" : "status" }, h("strong", {}, title), text && h("p", {}, text), more);

export const figures = (entries) =>
  h("dl.figures", {}, entries.map(([name, value, detail]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, value, detail && h("small", {}, detail)))));

// A column is [heading, cell of a row, whether it holds numbers].
export function table(label, columns, rows) {
  const cell = (tag, numeric, content) => h(numeric ? `${tag}.number` : tag, { title: typeof content === "string" && content.length > 40 && content }, content);
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": label },
    h("table", {},
      h("thead", {}, h("tr", {}, columns.map(([heading, , numeric]) => cell("th", numeric, heading)))),
      h("tbody", {}, rows.map((row) => h("tr", {}, columns.map(([, content, numeric]) => cell("td", numeric, content(row))))))));
}

const WARNING_TITLES = {
  leakage: "A column gives the outcome away",
  separation: "Some rows are predicted perfectly",
  aliased: "Some terms repeat others",
  collinearity: "Some features overlap strongly",
  few_events: "There are few events for a model of this size",
  rare_class: "The rarer class is hardly ever predicted",
  identifier: "An identifier was left out",
  constant: "A constant column was left out",
  date: "A date was left out",
  free_text: "Free text was left out",
  possible_codes: "Some numbers may be codes",
  imputed: "A missing value was filled in",
};

export const warnings = (notices = []) =>
  notices.map(({ code, message }) =>
    note("warn", WARNING_TITLES[code] ?? code[0].toUpperCase() + code.slice(1).replaceAll("_", " "), message));
