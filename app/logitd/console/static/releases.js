// Every change to what callers get. Each says what it will do, and is refused if the release is not the one on screen.
import { call, modelPath } from "./api.js";
import { heldNote, muted, note, number, outcomeOf, percent } from "./dom.js";
import { ask, failure } from "./forms.js";

export const withThreshold = ({ threshold }) =>
  threshold == null ? "" : `, with the threshold ${number(threshold, 6)}`;

const needed = ({ features }) => features.filter((feature) => feature.used).map((feature) => feature.name);

async function risksOf(model, version) {
  const [report, live] = await Promise.all([
    call("GET", modelPath(model, "/report"), { query: { version } }),
    call("GET", modelPath(model)),
  ]);
  if (report.live) return null;
  const added = live.version ? needed(report).filter((name) => !needed(live).includes(name)) : [];
  const isOther = live.version && outcomeOf(live) !== outcomeOf(report);
  return [
    heldNote(report.held_because),
    added.length > 0 &&
      note("warn", "Callers may break", `It needs ${added.join(", ")}, which the live version does not.`),
    isOther &&
      note("warn", "Its scores mean something else", `It predicts ${outcomeOf(report)}, not ${outcomeOf(live)}.`),
  ];
}

// `model` has the `name`, the `release` that the page showed, and `reload`, which takes the news.
export function releases({ name, release, reload }) {
  async function change({ question, action, risks, news }, method, route, json) {
    const work = () => call(method, modelPath(name, route), { json: { ...json, expected_release: release } });
    const body = [risks, muted("Callers get it with their next request.")];
    if (await ask(question, action, body, work)) await reload(note("good", news));
  }

  const makingLive = async (wanted, action) => ({
    question: `Make version ${wanted.version} of ${name} live${withThreshold(wanted)}?`,
    action,
    // The dialog waits for these, so that nobody agrees before they show.
    risks: await risksOf(name, wanted.version).catch(failure),
    news: `Version ${wanted.version} is live${withThreshold(wanted)}.`,
  });

  return {
    async makeLive({ version, threshold }, action = "Promote") {
      await change(await makingLive({ version, threshold }, action), "PUT", "/release", { version, threshold });
    },
    rollBack: async (earlier) => change(await makingLive(earlier, "Roll back"), "POST", "/rollback"),
    challenge(candidate, share) {
      const part = share ? `answer ${percent(share)} of the one-row requests` : "score in shadow";
      const question = `Let version ${candidate.version} of ${name} ${part}${withThreshold(candidate)}?`;
      const words = { question, action: "Start", news: `Version ${candidate.version} is the challenger.` };
      return change(words, "PUT", "/release", { challenger: { version: candidate.version, share } });
    },
    endChallenge({ version }) {
      const words = {
        question: `End the challenge by version ${version} of ${name}?`,
        action: "End it",
        news: "The challenge is over.",
      };
      return change(words, "PUT", "/release", { challenger: null });
    },
  };
}
