// Inputs, dialogs and errors.
import { fill, h, muted, named, note, table } from "./dom.js";

let fields = 0;

export function field(label, input, hint) {
  input.id = `field-${++fields}`;
  return h("div.field", {}, h("label", { for: input.id }, label), input, hint && muted(hint));
}

export const option = (value, text = value) => h("option", { value: String(value) }, String(text));

export function ask(title, action, ...body) {
  const dialog = h("dialog", { "aria-label": title },
    h("form.stack", { onsubmit: (event) => (event.preventDefault(), dialog.close("yes")) }, h("h2", {}, title), body,
      h("div.row", {}, h("button.primary", {}, action), h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => (dialog.remove(), resolve(dialog.returnValue === "yes"))));
}

export function dropZone(prompt, chosen) {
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

export const failure = (problem) =>
  note("bad", "That did not work", problem.detail ?? problem.message,
    problem.errors && table("Cells with errors", [
      ["Row", (cell) => cell.row ?? "–", true],
      ["Line", (cell) => cell.line ?? "–", true],
      ["Column", (cell) => (cell.column == null ? "–" : named(cell.column))],
      ["Fault", (cell) => cell.message],
    ], problem.errors));

// Shows in `place` what `work` returns, or why it failed, unless later work has taken the place over.
export async function into(place, work, waiting) {
  const turn = (place.turn = Symbol());
  if (waiting) fill(place, muted(waiting));
  const content = await work().catch(failure);
  if (place.turn === turn) fill(place, content);
}

export const submitting = (work) => (event) => (event.preventDefault(), work());
