// Chooses the page by the address: #/, #/train, or #/models/<name>/<tab>?version=N.
import { call, modelPath, signInFromLink } from "./api.js";
import { badge, h } from "./dom.js";
import { into } from "./forms.js";
import { modelsPage, pageOf, versionsPage } from "./models.js";
import { reportSections } from "./report/sections.js";
import { thresholdPage } from "./threshold.js";
import { trainPage } from "./train.js";
import { tryPage } from "./try.js";

const TABS = {
  report: { title: "Report", render: reportSections },
  threshold: { title: "Threshold", render: thresholdPage },
  try: { title: "Try", render: tryPage },
  versions: { title: "Versions", render: versionsPage },
};
const main = document.querySelector("main");

async function modelPage(name, tab, version) {
  const shown =
    tab === "versions" ? { model: name } : await call("GET", modelPath(name, "/report"), { query: { version } });
  const status =
    shown.version &&
    badge(`Version ${shown.version}, ${shown.live ? "live" : "not live"}`, shown.live ? "good" : "warn");
  const retrain = h("a.button", { href: `#/train?model=${encodeURIComponent(name)}` }, "Retrain");
  const link = ([key, { title }]) => {
    const href = pageOf(name, key, key === "versions" || shown.live ? null : version);
    return h("a", { href, "aria-current": key === tab && "page" }, title);
  };
  return [
    h("div.row.spread", {}, h("div.row", {}, h("h1", {}, name), status), retrain),
    h("nav.tabs", { "aria-label": "Model" }, Object.entries(TABS).map(link)),
    await TABS[tab].render(shown, show),
  ];
}

async function page() {
  signInFromLink();
  const { pathname, searchParams } = new URL(location.hash.slice(1) || "/", location.origin);
  const [, section, name, tab] = pathname.split("/");
  document.title = name ? `${name} · logitd` : "logitd";
  if (section === "train") return trainPage(searchParams.get("model"));
  return section === "models" && Object.hasOwn(TABS, tab)
    ? modelPage(name, tab, searchParams.get("version"))
    : modelsPage();
}

async function show(news) {
  await into(main, async () => [news, await page()]);
  // The element that had the focus is gone, so the keyboard goes on from the current tab.
  (main.querySelector("[aria-current]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", () => show());
into(main, page);
