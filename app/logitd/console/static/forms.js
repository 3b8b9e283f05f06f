// Inputs, dialogs and errors.
import { fill, h, muted, named, note, table } from "./dom.js";

let fields = 0;

export function field(label, input, hint) {
  input.id = `field-${++fields}`;
  return h("div.field", {}, h("label", { for: input.id }, label), input, hint && muted(hint));
}

// A choice is [value, text], or one value for both.
export function menu(choices, chosen, choose, attributes) {
  const option = ([value, text = value]) => h("option", { value: String(value) }, String(text));
  const onchange = choose && (() => choose(element.value));
  const element = h(
    "select",
    { onchange, ...attributes },
    choices.map((choice) => option([choice].flat())),
  );
  if (chosen != null) element.value = chosen;
  return element;
}

export const tickBox = (checked, tick, attributes) =>
  h("input", { type: "checkbox", checked, onchange: (event) => tick(event.target.checked), ...attributes });

export const submitting = (work) => (event) => {
  event.preventDefault();
  work();
};

export const refresh = () => dispatchEvent(new Event("hashchange"));

// Does `work` if the user agrees, and resolves to whether it was done. The dialog stays open to say why it failed.
export async function ask(title, action, body, work) {
  const outcome = h("div.stack");
  const agree = once(() => into(outcome, async () => (await work(), dialog.close("done"))));
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const buttons = h("div.row", {}, h("button.primary", {}, action), cancel);
  const form = h("form.stack", { onsubmit: submitting(agree) }, h("h2", {}, title), body, outcome, buttons);
  const dialog = h("dialog", { "aria-label": title }, form);
  const whilePageLasts = new AbortController();
  addEventListener("hashchange", () => dialog.close(), { signal: whilePageLasts.signal });
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  whilePageLasts.abort();
  dialog.remove();
  return dialog.returnValue === "done";
}

// A second click does nothing while the first is at work. A disabled button would lose the keyboard's focus.
export function once(work) {
  let running = null;
  return () => (running ??= work().finally(() => (running = null)));
}

export function dropZone(chosen, current) {
  const prompt = "Drop a table here, or choose a file";
  const title = h("strong", {}, current?.name ?? prompt);
  const input = h("input", {
    type: "file",
    "aria-label": prompt,
    onchange: () => {
      const [file] = input.files;
      if (!file) return;
      title.textContent = file.name;
      input.value = ""; // so that the same file, corrected, can be chosen again
      chosen(file);
    },
  });
  return h("div.drop", {}, input, title, muted("CSV, Excel, Parquet, Arrow, JSON Lines or .npy"));
}

export const isWorkbook = (file) => /\.(xls.?|ods)$/i.test(file?.name);

export const downloadLink = (blob, name) =>
  h("a", { href: URL.createObjectURL(blob), download: name }, `Download ${name}`);

const BAD_CELLS = [
  ["Row", (cell) => cell.row ?? "–", true],
  ["Line", (cell) => cell.line ?? "–", true],
  ["Column", (cell) => (cell.column == null ? "–" : named(cell.column))],
  ["Fault", (cell) => cell.message],
];

export const failure = ({ detail, message, errors, remedy }) =>
  note("bad", "That did not work", detail ?? message, errors && table("Cells with errors", BAD_CELLS, errors), remedy);

// Shows in `place` what `work` returns, or why it failed, unless later work has taken the place over.
export async function into(place, work, waiting) {
  const turn = (place.turn = Symbol());
  if (waiting) fill(place, muted(waiting));
  const content = await work().catch(failure);
  if (place.turn === turn) fill(place, content);
}

// A part of a page that comes when it is ready, and fails by itself.
export function later(work, waiting) {
  const place = h("div.stack");
  into(place, work, waiting);
  return place;
}
