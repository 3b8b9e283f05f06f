// Inputs, dialogs and errors.
import { fill, h, muted, named, note, table } from "./dom.js";

let fields = 0;

export function field(label, input, hint) {
  input.id = `field-${++fields}`;
  return h("div.field", {}, h("label", { for: input.id }, label), input, hint && muted(hint));
}

export const option = (value, text = value) => h("option", { value: String(value) }, String(text));

export const submitting = (work) => (event) => {
  event.preventDefault();
  work();
};

// Resolves to whether the user agreed.
export async function ask(title, action, ...body) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const buttons = h("div.row", {}, h("button.primary", {}, action), cancel);
  const form = h("form.stack", { onsubmit: submitting(() => dialog.close("yes")) }, h("h2", {}, title), body, buttons);
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  return dialog.returnValue === "yes";
}

export function dropZone(chosen) {
  const prompt = "Drop a table here, or choose a file";
  const title = h("strong", {}, prompt);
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

const BAD_CELLS = [
  ["Row", (cell) => cell.row ?? "–", true],
  ["Line", (cell) => cell.line ?? "–", true],
  ["Column", (cell) => (cell.column == null ? "–" : named(cell.column))],
  ["Fault", (cell) => cell.message],
];

const failure = ({ detail, message, errors }) =>
  note("bad", "That did not work", detail ?? message, errors && table("Cells with errors", BAD_CELLS, errors));

// Shows in `place` what `work` returns, or why it failed, unless later work has taken the place over.
export async function into(place, work, waiting) {
  const turn = (place.turn = Symbol());
  if (waiting) fill(place, muted(waiting));
  const content = await work().catch(failure);
  if (place.turn === turn) fill(place, content);
}
