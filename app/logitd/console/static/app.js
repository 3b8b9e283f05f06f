// Chooses the page by the address: #/, #/train, or #/models/<name>/<tab>?version=N.
import { call, modelPath } from "./api.js";
import { badge, h } from "./dom.js";
import { into } from "./forms.js";
import { modelsPage, pageOf, versionsPage } from "./models.js";
import { reportSections } from "./report.js";
import { thresholdPage } from "./threshold.js";
import { trainPage } from "./train.js";
import { tryPage } from "./try.js";

const TABS = { report: ["Report", reportSections], threshold: ["Threshold", thresholdPage], try: ["Try", tryPage], versions: ["Versions", versionsPage] };
const main = document.querySelector("main");

async function modelPage(name, tab, version) {
  const shown = tab === "versions" ? { model: name } : await call("GET", modelPath(name, "/report"), { query: { version } });
  return [
    h("div.row.spread", {},
      h("div.row", {}, h("h1", {}, name), shown.version && badge(`Version ${shown.version}, ${shown.live ? "live" : "not live"}`, shown.live ? "good" : "warn")),
      h("a.button", { href: `#/train?model=${encodeURIComponent(name)}` }, "Retrain")),
    h("nav.tabs", { "aria-label": "Model" }, Object.entries(TABS).map(([key, [title]]) =>
      h("a", { href: pageOf(name, key, key === "versions" || shown.live ? null : version), "aria-current": key === tab && "page" }, title))),
    await TABS[tab][1](shown, show),
  ];
}

async function page() {
  const { pathname, searchParams } = new URL(location.hash.slice(1) || "/", location.origin);
  const [, section, name, tab] = pathname.split("/");
  document.title = name ? `${name} · logitd` : "logitd";
  if (section === "train") return trainPage(searchParams.get("model"));
  return section === "models" && Object.hasOwn(TABS, tab) ? modelPage(name, tab, searchParams.get("version")) : modelsPage();
}

async function show(news) {
  await into(main, async () => [news, await page()]);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", () => show());
show();
