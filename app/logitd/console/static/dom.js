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

export function number(value, digits = 3, leastDigits = 1) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e7)) return value.toExponential(Math.min(digits - 1, 2));
  if (size >= 10 ** digits) return whole(value);
  return value.toLocaleString("en", { minimumSignificantDigits: leastDigits, maximumSignificantDigits: digits });
}

// With trailing zeros, for a column of figures.
export const padded = (value, digits = 3) => number(value, digits, digits);

export function percent(share) {
  if (share == null) return "–";
  return `${share > 0 && share < 0.01 ? number(100 * share, 2) : (100 * share).toFixed(1)}%`;
}

export const whole = (value) => (value == null ? "–" : Math.round(value).toLocaleString("en"));
export const fixed = (value) => (value == null ? "–" : value.toFixed(3));
export const pValue = (value) => (value != null && value < 0.001 ? "< 0.001" : fixed(value));
export const between = (ends, format) => (ends ? `${format(ends[0])} to ${format(ends[1])}` : "–");
export const when = (time) =>
  time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }).replaceAll(" ", "\u00a0") : "–";
export const outcomeOf = ({ target, positive_class: positive }) => `${target} = ${positive}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const named = (name) => (name === "" ? "(no name)" : name);

export const badge = (text, tone) => h(`span.badge${tone ? `.${tone}` : ""}`, {}, text);
export const muted = (...text) => h("p.muted", {}, text);
export const card = (title, about, ...body) =>
  h("section.card", {}, title && h("h2", {}, title), about && muted(about), body);
export const note = (tone, title, text, ...more) =>
  h(
    `div.note.${tone}`,
    { role: tone === "bad" ? "alert" : "status" },
    h("strong", {}, title),
    text && h("p", {}, text),
    more,
  );

const figure = ([name, value, detail]) =>
  h("div", {}, h("dt", {}, name), h("dd", {}, value, detail && h("small", {}, detail)));
export const figures = (entries) => h("dl.figures", {}, entries.map(figure));

// The labels of what the user has asked to see whole, which stays so when it is drawn again.
const expanded = new Set();

// Draws the first of many things, with a button that says how many there are.
export function firstFew(what, all, most, draw, label = what) {
  const place = h("div.stack");
  const showAll = () => {
    expanded.add(label);
    fill(place, draw(all));
  };
  if (all.length <= most || expanded.has(label)) return fill(place, draw(all));
  const button = h("button.more", { type: "button", onclick: showAll }, `Show all ${whole(all.length)} ${what}`);
  return fill(place, draw(all.slice(0, most)), h("div", {}, button));
}

// A column is [heading, cell of a row, whether it holds numbers].
export function table(label, columns, rows, most = 40) {
  const cell = (tag, content, numeric) => h(numeric ? `${tag}.number` : tag, {}, content);
  const line = (row) =>
    h(
      "tr",
      {},
      columns.map(([, content, numeric]) => cell("td", content(row), numeric)),
    );
  const draw = (shown) => {
    const headings = columns.map(([heading, , numeric]) => cell("th", heading, numeric));
    const element = h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, shown.map(line)));
    return h("div.scroll", { tabindex: 0, role: "region", "aria-label": label }, element);
  };
  return firstFew("rows", rows, most, draw, label);
}

export const heldNote = (reason, title = "This version was held") =>
  reason && note("warn", title, `It was held because ${reason}`);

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
  unusable: "A column of bytes or lists was left out",
  possible_gap_code: "A number may mark a gap",
  mostly_numbers: "A column of numbers became a category",
  possible_encoding: "Some text may be garbled",
  possible_codes: "Some numbers may be codes",
  imputed: "A missing value was filled in",
  not_linear: "A straight line does not fit",
  unscored_rows: "Some rows have no score",
};

export const warnings = (notices = []) =>
  notices.map(({ code, message }) => note("warn", WARNING_TITLES[code] ?? capital(code.replaceAll("_", " ")), message));
