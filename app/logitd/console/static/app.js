// Chooses the page by the address: #/, #/train, or #/models/<name>/<tab>?version=N.
import { call, modelPath, pageOf, send } from "./api.js";
import { badge, fill, h } from "./dom.js";
import { downloadLink, failure, into, refresh } from "./forms.js";
import { showJobs } from "./jobs.js";
import { modelsPage } from "./models.js";
import { monitorPage } from "./monitor.js";
import { reportSections } from "./report/sections.js";
import { resumeSession, session, signIn, signOut } from "./session.js";
import { thresholdPage } from "./threshold.js";
import { forgetDrafts, trainPage } from "./train/page.js";
import { tryPage } from "./try.js";
import { versionsPage } from "./versions.js";

async function reportPage({ name, version, report }) {
  const outcome = h("div.stack");
  const save = async () => {
    const reply = await send("GET", modelPath(name, "/report"), { query: { version, format: "html" } });
    downloadLink(await reply.blob(), `${name}-${version}.html`).click();
  };
  const button = h("button", { onclick: () => into(outcome, save) }, "Download the report");
  return [h("div", {}, button), outcome, reportSections(await report())];
}

const TABS = {
  report: { title: "Report", render: reportPage },
  threshold: { title: "Threshold", render: thresholdPage },
  try: { title: "Try", render: tryPage },
  monitor: { title: "Monitor", render: monitorPage, isOfLive: true },
  versions: { title: "Versions", render: versionsPage, isOfLive: true },
};
const main = document.querySelector("main");

async function modelPage(name, tab, asked) {
  // Versions must open even if the live one is damaged.
  const summary = tab === "versions" ? { name } : await call("GET", modelPath(name), { query: { version: asked } });
  const { version, live_since: since } = summary;
  const report = () => call("GET", modelPath(name, "/report"), { query: { version } });
  const model = { ...summary, isLive: Boolean(since), report, reload: show };
  const status = version && badge(`Version ${version}, ${since ? "live" : "not live"}`, since ? "good" : "warn");
  const retrain = h("a.button", { href: `#/train?model=${encodeURIComponent(name)}` }, "Retrain");
  const link = ([key, { title, isOfLive }]) =>
    h("a", { href: pageOf(name, key, !isOfLive && !since && asked), "aria-current": key === tab && "page" }, title);
  return [
    h("div.row.spread", {}, h("div.row", {}, h("h1", {}, name), status), retrain),
    h("nav.tabs", { "aria-label": "Model" }, Object.entries(TABS).map(link)),
    await TABS[version ? tab : "versions"].render(model).catch(failure),
  ];
}

async function page() {
  await resumeSession();
  showJobs();
  const { pathname, searchParams } = new URL(location.hash.slice(1) || "/", location.origin);
  const [, section, name, tab] = pathname.split("/");
  document.title = name ? `${name} · logitd` : "logitd";
  if (section === "train") return trainPage(searchParams.get("model"));
  return section === "models" && Object.hasOwn(TABS, tab)
    ? modelPage(name, tab, TABS[tab].isOfLive ? null : searchParams.get("version"))
    : modelsPage();
}

async function show(news) {
  await into(main, async () => [news, await page()]);
  // The element that had the focus is gone, so the keyboard goes on from the current tab.
  (main.querySelector("[aria-current]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showSession() {
  const leave = () => {
    signOut();
    forgetDrafts();
    history.pushState(null, "", "#/");
    refresh();
  };
  const button = session.token
    ? h("button", { onclick: leave, title: `Signed in as ${session.name}` }, "Sign out")
    : h("button", { onclick: async () => (await signIn()) && refresh() }, "Sign in");
  fill(document.querySelector("#session"), button);
}

addEventListener("hashchange", () => {
  // The page that was left must not be acted on while the next one loads.
  fill(main);
  show();
});
addEventListener("sessionchange", showSession);
showSession();
into(main, page);
