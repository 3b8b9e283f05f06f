// The table of columns: whether each is used and as what, its direction, and whether it makes segments.
import { badge, card, h, named, table, whole } from "../dom.js";
import { menu, tickBox } from "../forms.js";

const LIST_OF_TYPE = { category: "categorical", text: "text", tags: "tags", date: "dates" };
const OTHER_TYPES = { category: ["text", "tags"], text: ["category", "tags"], tags: [] };
const DIRECTIONS = [
  ["", "any"],
  ["up", "only up"],
  ["down", "only down"],
];
const MOST_SEGMENTS = 50;

const usualType = ({ fault, reason, type }) =>
  fault ? "unclear" : ({ free_text: "text", unusable: "tags" }[reason] ?? type);
const givenType = (draft, { name }) => Object.keys(LIST_OF_TYPE).find((type) => draft.has(LIST_OF_TYPE[type], name));

function isUsed(draft, column) {
  const given = givenType(draft, column);
  if (draft.has("ignore", column.name) || draft.roleOf(column) || column.reason === "constant") return false;
  if (given && given !== "category") return true;
  if (draft.get("features").length) return draft.has("features", column.name);
  return draft.get("time") !== column.name && Boolean(given || !column.reason);
}

function setDirection(draft, { name }, chosen) {
  for (const direction of ["up", "down"]) draft.toggle("monotone", `${name}:${direction}`, direction === chosen);
}

// Training leaves a column with a `reason` out, unless an option names it.
function setType(draft, column, chosen) {
  const isNamed = chosen !== usualType(column) || Boolean(column.reason);
  for (const [type, list] of Object.entries(LIST_OF_TYPE)) draft.toggle(list, column.name, isNamed && type === chosen);
  if (chosen !== "number") setDirection(draft, column, "");
}

function setUse(draft, column, isWanted) {
  draft.toggle("ignore", column.name, !isWanted);
  if (!isWanted) return;
  if (column.reason && !givenType(draft, column)) setType(draft, column, usualType(column));
  if (isUsed(draft, column)) return;
  const features = draft.get("features");
  const used = draft.columns.filter((other) => other === column || isUsed(draft, other));
  draft.set("features", features.length ? [...features, column.name] : used.map((other) => other.name));
}

function remark(draft, column) {
  const role = draft.roleOf(column) ?? (draft.get("time") === column.name && "time");
  if (role) return badge(role);
  if (column.fault) return badge("check", "bad");
  return column.reason && !isUsed(draft, column) && badge(column.reason.replace("_", " "), "warn");
}

// `editing` wraps a change of the draft so that the page follows it.
export function columnsCard(draft, editing) {
  const label = (what, { name }) => ({ "aria-label": `${what} ${named(name)}` });
  const typeOf = (column) => givenType(draft, column) ?? usualType(column);
  const use = (column) => {
    const tick = editing((isWanted) => setUse(draft, column, isWanted));
    return tickBox(isUsed(draft, column), tick, { ...label("Use", column), disabled: column.reason === "constant" });
  };
  const type = (column) => {
    const types = new Set([usualType(column), ...(OTHER_TYPES[usualType(column)] ?? ["category"]), typeOf(column)]);
    const choose = editing((chosen) => setType(draft, column, chosen));
    return menu([...types], typeOf(column), choose, { ...label("Type of", column), disabled: !isUsed(draft, column) });
  };
  const direction = (column) => {
    const current = ["up", "down"].find((own) => draft.has("monotone", `${column.name}:${own}`)) ?? "";
    const choose = editing((chosen) => setDirection(draft, column, chosen));
    return (
      typeOf(column) === "number" &&
      isUsed(draft, column) &&
      menu(DIRECTIONS, current, choose, label("Direction of", column))
    );
  };
  const segments = (column) => {
    const [isChosen, tick] = [draft.has("by", column.name), editing((isIn) => draft.toggle("by", column.name, isIn))];
    return (isChosen || column.distinct <= MOST_SEGMENTS) && tickBox(isChosen, tick, label("Segments by", column));
  };
  const unlessRole = (control) => (column) => !draft.roleOf(column) && control(column);
  const columns = [
    ["Use", unlessRole(use)],
    ["Column", (column) => [named(column.name), " ", remark(draft, column)]],
    ["Type", unlessRole(type)],
    ["Direction", direction],
    ["Segments", unlessRole(segments)],
    ["Distinct", (column) => whole(column.distinct), true],
    ["Missing", (column) => whole(column.missing), true],
    ["Examples", (column) => h("span.long", {}, column.examples.join(", "))],
  ];
  const { rows, has_header: hasHeader } = draft.inspection;
  const about = [
    `${whole(rows)} rows and ${whole(draft.columns.length)} columns. `,
    !hasHeader && "The file has no header, so the columns are numbered. ",
    "A direction is the only way that the probability may go as a number rises. Each segment gets its own quality.",
  ];
  return card("The columns", about, table("Columns", columns, draft.columns, 100));
}
