// All that the Train page knows. Every control reads and writes an option here, and the request is made from it.

const COLUMN_LISTS = ["features", "ignore", "categorical", "text", "tags", "dates", "by", "case_sensitive", "nullable"];
// Their entries are column:value.
const COLUMN_SETTINGS = ["monotone", "reference", "per"];
const LISTS = new Set([...COLUMN_LISTS, ...COLUMN_SETTINGS, "terms", "missing", "feature_names"]);
// These say how a column is used, so they rest while it is ignored.
const USES = ["categorical", "text", "tags", "dates", "case_sensitive", "nullable", ...COLUMN_SETTINGS];
const SWITCHES = ["fresh", "promote", "scorecard", "importance", "day_first"];
const TRUTH = Object.fromEntries([
  ...["1", "t", "y", "on", "yes", "true"].map((word) => [word, "true"]),
  ...["0", "f", "n", "off", "no", "false"].map((word) => [word, "false"]),
]);
const ROLES = { successes: "outcome", trials: "trials", weights: "weights", groups: "groups" };
const DEFAULTS = {
  weights_kind: "frequency",
  validation: "auto",
  standardize: true,
  method: "mle",
  solver: "newton",
  seed: 0,
  l1: 0,
  l2: 0,
};
const READING = ["sheet", "encoding", "separator", "decimal", "missing", "header", "skip_lines", "first_index"];

// An option's list is a line of CSV, in which the commas of bin(age,30,45) part nothing.
const quoted = (entry) => (/[",]|^$/.test(entry) ? `"${entry.replaceAll('"', '""')}"` : entry);
export const spelt = (value) => (Array.isArray(value) ? value.map(quoted).join(",") : value);
export const entriesOf = (line) =>
  [...line.matchAll(/\s*"((?:[^"]|"")*)"|(?:\([^)]*\)|[^,])+/g)].map(
    ([plain, inQuotes]) => inQuotes?.replaceAll('""', '"') ?? plain.trim(),
  );

const loose = (name) => String(name).trim().toLowerCase();

function optionsOf({ recipe, threshold, threshold_policy: policy, target, positive_class: positive }) {
  const given = Object.entries({ ...recipe, target, positive, threshold: policy ?? threshold });
  const set = given.filter(([name, value]) => value != null && value !== DEFAULTS[name] && value.length !== 0);
  return Object.fromEntries(set.map(([name, value]) => [name, LISTS.has(name) ? value : String(value)]));
}

export class Draft {
  file = null;
  inspection = null;
  // The report of the live version of the model that is named, if there is one.
  live = null;
  typed = "";
  #chosen = {};
  #everSeen = new Set();

  constructor(name) {
    this.name = name;
  }

  get columns() {
    return this.inspection?.columns ?? [];
  }

  inspected(inspection) {
    this.inspection = inspection;
    for (const { name } of this.columns) this.#everSeen.add(name);
  }

  #column(wanted) {
    return (
      this.columns.find(({ name }) => name === wanted) ?? this.columns.find(({ name }) => loose(name) === loose(wanted))
    );
  }

  get outcome() {
    const wanted = [this.#chosen.successes, this.#chosen.target, this.live?.target, this.inspection?.target];
    return wanted
      .filter((name) => name != null)
      .map((name) => this.#column(name))
      .find(Boolean);
  }

  get positive() {
    const { classes = [], positive } = this.outcome ?? {};
    return [this.#chosen.positive, this.#liveOptions.positive, positive].find((label) => classes.includes(label));
  }

  // The server gives a retrain of the same outcome the live version's recipe.
  get #liveOptions() {
    if (!this.live) return {};
    const isSame = !this.outcome || !this.inspection.has_header || loose(this.outcome.name) === loose(this.live.target);
    return isSame ? optionsOf(this.live) : {};
  }

  get #inherited() {
    const { target, positive, ...recipe } = this.#chosen.fresh === "true" ? {} : this.#liveOptions;
    return recipe;
  }

  get(name) {
    return this.#chosen[name] ?? this.#inherited[name] ?? (LISTS.has(name) ? [] : "");
  }

  set(name, value) {
    this.#chosen[name] = SWITCHES.includes(name) ? (TRUTH[loose(value)] ?? value) : value;
  }

  has(name, entry) {
    return this.get(name).includes(entry);
  }

  toggle(name, entry, isIn) {
    if (isIn !== this.has(name, entry))
      this.set(name, isIn ? [...this.get(name), entry] : this.get(name).filter((own) => own !== entry));
  }

  // Options that were typed as a query. A list's entries join those that are there; an empty value clears.
  applyTyped() {
    for (const [name, value] of new URLSearchParams(this.typed.trim())) {
      const exact = (entry) => (COLUMN_LISTS.includes(name) ? (this.#column(entry)?.name ?? entry) : entry);
      if (LISTS.has(name) && value) entriesOf(value).forEach((entry) => this.toggle(name, exact(entry), true));
      else this.set(name, LISTS.has(name) ? [] : value);
    }
    this.typed = "";
  }

  roleOf({ name }) {
    if (name === this.outcome?.name) return "outcome";
    return ROLES[Object.keys(ROLES).find((role) => name && this.get(role) === name)];
  }

  // A choice about a column that another file or sheet had, or that is now the outcome, waits until it applies again.
  #applicable(option, value) {
    if (!COLUMN_LISTS.includes(option) && !COLUMN_SETTINGS.includes(option)) return value;
    return value.filter((entry) => {
      const name = COLUMN_LISTS.includes(option) ? entry : entry.slice(0, entry.lastIndexOf(":"));
      const column = this.#column(name);
      if (column) return column !== this.outcome && !(USES.includes(option) && this.has("ignore", column.name));
      return !this.#everSeen.has(name) && !this.#inherited[option]?.includes(entry);
    });
  }

  get reading() {
    return Object.fromEntries(READING.map((name) => [name, spelt(this.get(name)) || null]));
  }

  get query() {
    const { outcome, positive } = this;
    // Without a header, the last column is the outcome and is called y.
    const isImplied = this.get("successes") || (!this.inspection.has_header && outcome === this.columns.at(-1));
    const { target, ...others } = this.#chosen;
    // What would be inherited anyway is not sent. An empty option is, to clear that.
    const inherited = this.#inherited;
    const own = Object.entries({ ...inherited, ...others })
      .map(([name, value]) => [name, spelt(this.#applicable(name, value))])
      .filter(([name, value]) => value !== spelt(inherited[name] ?? ""));
    const isUnknown = target != null && !this.#column(target) && !this.#everSeen.has(target);
    return {
      ...Object.fromEntries(own),
      target: isUnknown ? target : isImplied ? null : outcome?.name,
      positive: positive ?? others.positive,
    };
  }

  get unchanged() {
    const { query } = this;
    return Object.entries(this.#inherited).filter(([name]) => !(name in query));
  }

  forget(name) {
    delete this.#chosen[name];
  }
}
