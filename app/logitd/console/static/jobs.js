// Training jobs, above every page. The server is asked, so that a reload or another person's job hides none.
import { call, pageOf } from "./api.js";
import { capital, fill, h, muted, note } from "./dom.js";
import { failure, into } from "./forms.js";
import { session } from "./session.js";

const KEY = "logitd-jobs";
const POLL_MILLISECONDS = 400;
const LISTING_MILLISECONDS = 15_000;
const tray = document.querySelector("#jobs");
const shown = new Map();

const isRunning = (job) => ["waiting", "running"].includes(job.status);

// The jobs that this browser saw running, and whose end nobody has dismissed.
const unseen = () => JSON.parse(localStorage.getItem(KEY) ?? "[]");
const remember = (ids) => localStorage.setItem(KEY, JSON.stringify([...new Set(ids)].slice(-50)));

export function dismiss(id) {
  shown.get(id)?.place.remove();
  shown.delete(id);
  remember(unseen().filter((other) => other !== id));
}

export function dismissEnded(model) {
  for (const [id, { job }] of shown) if (job.model === model && !isRunning(job)) dismiss(id);
}

function ending({ model, version, status, error }) {
  const link = (tab, text) => h("a", { href: pageOf(model, tab, tab === "report" && version) }, text);
  if (status === "succeeded")
    return note("good", `Version ${version} of ${model} is trained.`, null, link("report", "See its report"));
  if (status === "cancelled") return note("warn", `The training of ${model} was cancelled; nothing was stored.`);
  if (error.code !== "held") return failure({ ...error, detail: `Training ${model}: ${error.detail}` });
  const links = h("div.row", {}, link("report", "See its report"), link("versions", "Compare and promote"));
  return note("warn", "Stored, but not live", error.detail, links);
}

async function poll(entry) {
  const { id, model } = entry.job;
  const [bar, stage, refusal] = [
    h("progress", { max: 1, "aria-label": `Progress of ${model}` }),
    muted(),
    h("div.stack"),
  ];
  const onclick = () => into(refusal, async () => void (await call("DELETE", `jobs/${id}`)));
  const heading = h("div.row", {}, h("strong", {}, `Training ${model}`), stage);
  const cancel = h("button", { onclick, "aria-label": `Cancel training ${model}` }, "Cancel");
  fill(entry.place, h("section.card", {}, h("div.row.spread", {}, heading, cancel), bar, refusal));
  for (let isCut = false; isRunning(entry.job) && entry.place.isConnected;) {
    bar.value = entry.job.progress;
    stage.textContent = isCut ? "The server does not answer; still trying…" : `${capital(entry.job.stage)}…`;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    try {
      entry.job = await call("GET", `jobs/${id}`, { unprompted: true });
      isCut = false;
    } catch (problem) {
      // Only the server's own word ends a job.
      if (problem.status < 500) throw problem;
      isCut = true;
    }
  }
}

// Resolves to the job as it ended.
export function follow(job) {
  if (shown.has(job.id)) return shown.get(job.id).ended;
  const entry = { job, place: h("div.job") };
  shown.set(job.id, entry);
  remember([...unseen(), job.id]);
  tray.append(entry.place);
  const close = h("button", { onclick: () => dismiss(job.id) }, "Dismiss");
  entry.ended = poll(entry)
    .then(() => !isRunning(entry.job) && ending(entry.job), failure)
    .then((outcome) => (fill(entry.place, outcome, close), entry.job));
  return entry.ended;
}

export async function showJobs() {
  if (session.role !== "admin") return;
  const { jobs } = await call("GET", "jobs", { unprompted: true }).catch(() => ({ jobs: [] }));
  jobs.filter((job) => isRunning(job) || unseen().includes(job.id)).forEach(follow);
}

setInterval(() => document.hidden || showJobs(), LISTING_MILLISECONDS);

addEventListener("sessionchange", () => {
  if (session.role === "admin") return;
  shown.clear();
  fill(tray);
});
