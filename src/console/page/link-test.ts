import type { Info, LinkTest, Share, Suggestion } from "../../client/index.js";
import { Action } from "./app.js";
import { call } from "./calls.js";
import { h, type Content } from "./dom.js";
import { percent, rate } from "./format.js";
import { aside, button, choiceField, facts, fault, named, toolbar } from "./parts.js";
import { span, wholeSpan } from "./units.js";

const LENGTHS: [string, string][] = [
  ["", "Up to 2 min"],
  ["15000", "15 s"],
  ["60000", "1 min"],
  ["300000", "5 min"],
];

const lossOf = ({ sent, lost }: Share): string => `${percent(lost / Math.max(sent, 1))} (${lost} of ${sent})`;

/** Measures a link as it is saved. `adopt` puts a suggestion into the form. */
export class LinkTester {
  private to = "";
  private forMs = "";
  private startedAtMs = 0;
  private result: LinkTest | undefined;
  private stopping = new AbortController();
  private readonly action = new Action();

  constructor(
    readonly link: string,
    private readonly adopt: (setting: string, text: string) => void,
  ) {}

  stop(): void {
    this.stopping.abort();
  }

  draw({ name, stations }: Info, unsaved: boolean): Content {
    const { action, result } = this;
    const peers: [string, string][] = [["", "Last heard"], ...named(stations.filter((each) => each !== name))];
    const elapsed = wholeSpan(performance.now() - this.startedAtMs, Math.ceil);
    return h(
      "section",
      { class: "card tester", "aria-label": "Link test" },
      h("h2", {}, "Link test"),
      aside(unsaved ? "It tests what is saved, so save your changes first." : "It transmits. Messages go first."),
      toolbar(
        choiceField("With", this.to, peers, (to) => (this.to = to)),
        choiceField("Length", this.forMs, LENGTHS, (forMs) => (this.forMs = forMs)),
        action.busy ? button("Stop test", () => this.stop()) : button("Test link", () => action.run(() => this.run())),
      ),
      action.busy && h("p", {}, `Testing for ${elapsed}…`),
      fault(action.fault),
      h("div", { role: "status" }, result && this.report(result)),
    );
  }

  private async run(): Promise<void> {
    const { signal } = (this.stopping = new AbortController());
    const params = { link: this.link, to: this.to || undefined, forMs: Number(this.forMs) || undefined };
    this.startedAtMs = performance.now();
    this.result = undefined;
    try {
      this.result = await call("testLink", params, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  private report(result: LinkTest): Content {
    const { to, frames, answers, roundTripMs, expectedRoundTripMs, bitRate, throughput, suggestions } = result;
    const advice = ({ why, setting, value }: Suggestion): Content =>
      h(
        "div",
        { class: "suggestion" },
        h("p", {}, why),
        !!setting && button(`Set ${setting} to ${value}`, () => this.adopt(setting, String(value))),
      );
    return [
      facts([
        [`Lost on the way to ${to}`, lossOf(frames.all)],
        ["Lost on the way back", lossOf(answers)],
        ["Round trip", roundTripMs === undefined ? "not measured" : span(roundTripMs)],
        ["The settings predict", span(expectedRoundTripMs)],
        ["Rate on the link", bitRate === undefined ? "not measured" : rate(bitRate)],
        ["Throughput", rate(throughput)],
      ]),
      suggestions.length === 0 ? h("p", {}, "Nothing points to a wrong setting.") : suggestions.map(advice),
    ];
  }
}
